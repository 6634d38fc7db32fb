"""`hfr report`."""

from pathlib import Path

import click

from hfr_celery.cli import options


@click.command()
@click.option(
    "--format", "kind", type=options.one_of(["markdown", "html", "junit"]), default="markdown", show_default=True
)
@click.option("--output", "-o", type=click.Path(path_type=Path, dir_okay=False), help="Write it to this file.")
@options.campaign
def report_command(campaign: str | None, kind: str, output: Path | None) -> None:
    """Report the campaign's results.

    It gives the verdicts by node and job, what failed, the re-runs and each machine's use. It also works after
    `hfr run` has ended.

    \b
    Examples:
      hfr report
      hfr report --format junit --output results.xml
    """
    from hfr_celery.exports.reports.formats import FORMATS
    from hfr_celery.local.access import open_context
    from hfr_celery.service.queries.campaigns import read_campaign
    from hfr_celery.service.queries.report import report

    with open_context() as context:
        content = report(context, read_campaign(context, campaign))
    rendered = FORMATS[kind].render(content).encode()
    if output:
        output.write_bytes(rendered)
    else:
        click.echo(rendered, nl=False)
