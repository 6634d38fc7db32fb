"""`hfr report`."""

import sys
from pathlib import Path

import click

from hfr_celery.cli import options


@click.command()
@click.option(
    "--format", "kind", type=options.one_of(["markdown", "html", "junit", "csv"]), default="markdown", show_default=True
)
@click.option("--output", "-o", type=click.Path(path_type=Path, dir_okay=False), help="Write it to this file.")
@options.campaign
@click.option("--against", metavar="OLD", help="Tell new failures from those of this earlier campaign.")
@options.waivers
@click.option("--exit-code", is_flag=True, help="Exit 1 if it is incomplete, or anything unexcused has failed.")
def report_command(
    campaign: str | None, kind: str, output: Path | None, against: str | None, waivers: Path | None, exit_code: bool
) -> None:
    """Report the campaign's results.

    It opens with a page to sign. Then come the verdicts by node and job, what failed, the re-runs and each
    machine's use. It also works after `hfr run` has ended.

    \b
    Examples:
      hfr report
      hfr report --against rc1 --format html --output sign-off.html --exit-code
      hfr report --format junit --output results.xml
    """
    from hfr_celery.exports.reports.formats import FORMATS
    from hfr_celery.local.access import open_context
    from hfr_celery.service.queries.campaigns import read_campaign
    from hfr_celery.service.queries.report import report

    with open_context() as context:
        earlier = None if against is None else read_campaign(context, against)
        content = report(context, read_campaign(context, campaign), against=earlier, waivers=waivers)
    rendered = FORMATS[kind].render(content).encode()
    if output:
        output.write_bytes(rendered)
    else:
        click.echo(rendered, nl=False)
    if exit_code and not content.sign_off.is_clear:
        sys.exit(1)
