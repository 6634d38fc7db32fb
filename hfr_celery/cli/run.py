"""`hfr run` and `hfr serve`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from hfr_celery.cli import options


@click.command()
@options.plan
@click.option("--new", is_flag=True, help="Cancel an unfinished campaign, and start over.")
@click.option("--port", type=options.PORT, help="Also serve the board, on this port.")
@click.option("--keep-board", is_flag=True, help="With --port: stay after the end, until Ctrl-C.")
@options.params
@options.campaign
@options.yes
def run_command(
    plan: Path | None,
    new: bool,
    port: int | None,
    keep_board: bool,
    params: Sequence[str],
    campaign: str | None,
    yes: bool,
) -> None:
    """Run a plan to its end, or resume it. It stays until no campaign is under way.

    It starts what it needs: a private Redis (unless HFR_REDIS_URL is set), the workers and beat. Ctrl-C stops HFR and
    leaves the runs on GitHub alone. The exit code is 0 for a verdict up to Inconclusive, and 1 above it.

    \b
    Examples:
      hfr run
      hfr run release.yaml --param branch=rls2606 --port 8080
    """
    from hfr_celery.cli import session
    from hfr_celery.config.descriptor import parse_params

    if keep_board and not port:
        raise click.UsageError("--keep-board needs --port")
    sys.exit(session.run_plan(plan, parse_params(params), campaign, new=new, yes=yes, port=port, keep_board=keep_board))


@click.command()
@click.option("--port", type=options.PORT, default=8080, show_default=True, help="The board's port.")
@click.option("--host", default="127.0.0.1", help="The board's address. Off loopback, reading needs the token too.")
@click.option("--flower", is_flag=True, help="Also start Flower, on loopback.")
@click.option("--flower-port", type=options.PORT, default=5555, show_default=True, help="Flower's port.")
def serve_command(port: int, host: str, flower: bool, flower_port: int) -> None:
    """Run as a lasting service, with the board.

    It resumes unfinished campaigns and never submits a plan: work comes by `hfr submit` or `celery call`.

    \b
    Examples:
      hfr serve
      hfr serve --port 8000 --flower
    """
    from hfr_celery.cli import session

    session.serve(host, port, flower_port if flower else None)
