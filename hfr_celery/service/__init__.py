"""What HFR does, as functions that the commands, the Celery tasks and the web API all call."""
