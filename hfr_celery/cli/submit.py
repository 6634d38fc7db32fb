"""`hfr submit` and `hfr wait`."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hfr_celery import wording
from hfr_celery.cli import options
from hfr_celery.cli.output import print_json, print_lines, say, warn

if TYPE_CHECKING:
    from hfr_celery.planning.batch import Batch
    from hfr_celery.service.commands.admission import Receipt

_POLL, _POLL_WHILE_STOPPED = 0.2, 1.0


@click.command()
@options.plan
@options.params
@options.as_json
def submit_command(plan: Path | None, params: Sequence[str], as_json: bool) -> None:
    """Add a plan's runs to the campaign.

    If the last campaign has finished, they begin the next one. A plan with any fault adds nothing.

    \b
    Examples:
      hfr submit extra-runs.yaml
      hfr submit release.yaml --param branch=rls2606 && hfr wait
    """
    from hfr_celery.config.descriptor import parse_params
    from hfr_celery.local.access import open_context
    from hfr_celery.planning.reading import plan_document
    from hfr_celery.service.commands import admission

    values = parse_params(params)
    with open_context(create=True) as context:
        batch = admission.read_request(context, plan_document(plan, context.settings), values)
        receipt = admission.submit(context, batch)
        describe_receipt(batch, receipt, as_json)
        if not context.store.lab.is_watched():
            warn("No worker is running: the runs wait for `hfr serve`, or `hfr run` with this plan.")


def describe_receipt(batch: "Batch", receipt: "Receipt", as_json: bool = False) -> None:
    for warning in dict.fromkeys(batch.warnings):
        warn(f"warning: {warning}")
    if receipt.is_repeat:
        warn(
            "warning: the campaign already had this plan, so its runs are now there twice; `hfr cancel` takes them out"
        )
    if as_json:
        print_json(receipt.summary())
        return
    numbers = receipt.numbers
    which = (
        f" (numbers {numbers[0]} to {numbers[-1]})"
        if len(numbers) > 1
        else f" (number {numbers[0]})"
        if numbers
        else ""
    )
    kept = f" {receipt.kept:,} more are kept from before, and not repeated." if receipt.kept else ""
    say(f"Queued {wording.counted(len(numbers), 'run')}{which} from {batch.document.source}.{kept}")


@click.command()
@options.as_json
def wait_command(as_json: bool) -> None:
    """Wait until there is a campaign and it has finished.

    The exit code is 0 for a verdict up to Inconclusive, and 1 above it.

    \b
    Examples:
      hfr wait && hfr report --format junit --output results.xml
    """
    from redis import RedisError

    from hfr_celery.cli import display
    from hfr_celery.local.access import NoStateError, open_context
    from hfr_celery.service.control import completion
    from hfr_celery.service.queries.overview import overview

    picture, has_connected, has_told = None, False, False
    while picture is None:
        pause = _POLL_WHILE_STOPPED
        try:
            with open_context(patience=0 if has_connected else 3) as context:
                has_connected = True
                if completion.is_finished(context.store):
                    picture, pause = overview(context.store), 0
                elif context.store.lab.is_watched():
                    pause = _POLL
        except NoStateError:
            pass
        except RedisError:
            if not has_connected:  # otherwise it is restarting, and the campaign goes on
                raise
        if pause == _POLL_WHILE_STOPPED and not has_told:
            warn("No worker is running; waiting for `hfr run` or `hfr serve`.")
            has_told = True
        time.sleep(pause)
    if as_json:
        print_json(picture)
    else:
        print_lines([display.headline(picture)])
    sys.exit(int(picture.verdict.is_bad))
