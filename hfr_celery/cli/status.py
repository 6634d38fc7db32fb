"""`hfr status`, `hfr runs` and `hfr show`."""

import time
from contextlib import suppress
from typing import Any

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import print_json, print_lines, warn
from hfr_celery.core.selection import Selection

_WATCH_INTERVAL = 2
_CLEAR_SCREEN = "\033[2J\033[H"


@click.command()
@click.option("--watch", is_flag=True, help="Show it again every two seconds.")
@options.campaign
@options.as_json
def status_command(watch: bool, campaign: str | None, as_json: bool) -> None:
    """Show how the campaign and the testbeds stand.

    Anything that needs a person comes first. It also works after `hfr run` has ended.

    \b
    Examples:
      hfr status --watch
      hfr status --json | jq .progress
    """
    from redis import RedisError

    from hfr_celery.cli.display import overview_lines
    from hfr_celery.local import disk
    from hfr_celery.local.access import open_context
    from hfr_celery.service.queries.campaigns import read_campaigns
    from hfr_celery.service.queries.overview import overview

    def show_once() -> None:
        with open_context() as context:
            # On a full disk Redis cannot record the problem, so it is looked up here.
            picture = overview(
                context.store, {disk.TOPIC: disk.Disk(context.environment).problem()}, read_campaigns(context, campaign)
            )
        if as_json:
            print_json(picture, one_line=watch)
            return
        if watch:
            click.echo(_CLEAR_SCREEN, nl=False)  # left out unless it goes to a terminal
        print_lines(overview_lines(picture))

    show_once()
    with suppress(KeyboardInterrupt):
        while watch:
            time.sleep(_WATCH_INTERVAL)
            try:
                show_once()
            except RedisError as error:
                warn(f"Redis cannot be used at the moment: {error}")


@click.command()
@options.run_criteria
@options.as_json
def runs_command(as_json: bool, **criteria: Any) -> None:
    """List runs, with the numbers that name them.

    \b
    Examples:
      hfr runs --node 2n-icx --state queued
      hfr runs --verdict Fail --json
    """
    from hfr_celery.cli.run_display import run_table
    from hfr_celery.core.model.views import run_view
    from hfr_celery.local.access import open_context
    from hfr_celery.service.commands.operating import select

    with open_context() as context:
        conditions = context.store.control.conditions()
        chosen = select(context, Selection(**criteria))
        views = [run_view(run, conditions.policy.log_url) for run in chosen]
    if as_json:
        print_json(views)
    else:
        print_lines(run_table(views, conditions.now))


@click.command()
@click.argument("run")
@click.option("--log", "whole_log", is_flag=True, help="Print the whole log of its steps instead.")
@options.campaign
@options.as_json
def show_command(run: str, campaign: str | None, whole_log: bool, as_json: bool) -> None:
    """Show one run's history, and why it waits.

    RUN is its number, an hfr_id, a GitHub run id, or a name that only it has.

    \b
    Examples:
      hfr show 42
      hfr show 0128555726 --json
      hfr show 42 --log > steps.log
    """
    from hfr_celery.cli.run_display import details_lines
    from hfr_celery.local.access import open_context
    from hfr_celery.service.commands.operating import find_run
    from hfr_celery.service.queries.details import details

    if whole_log and as_json:
        raise click.UsageError("--log and --json cannot be combined")
    with open_context() as context:
        found = details(context, find_run(context, run, campaign))
    if whole_log:
        from hfr_celery.cli.step_logs import print_whole_logs

        print_whole_logs(context.environment, found)
    elif as_json:
        print_json(found)
    else:
        print_lines(details_lines(found))
