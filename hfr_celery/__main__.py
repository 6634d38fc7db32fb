from hfr_celery.cli.app import main

main()
