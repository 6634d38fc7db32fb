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
from hfr_celery.core.phrases import counted

if TYPE_CHECKING:
    from hfr_celery.planning.batch import Batch
    from hfr_celery.service.commands.admission import Receipt
    from hfr_celery.service.context import ServiceContext
    from hfr_celery.service.queries.campaigns import CampaignReader

_POLL, _POLL_WHILE_STOPPED = 0.2, 1.0
_TIME_TO_APPEAR = 10  # seconds for a named campaign, whose command may have been started just before


@click.command()
@options.plan
@options.params
@options.campaign
@options.as_json
def submit_command(plan: Path | None, params: Sequence[str], campaign: str | None, as_json: bool) -> None:
    """Add a plan's runs to a campaign.

    A name that is new begins a campaign, and that of a finished one opens it again. Without a name they join the
    campaign under way, or else begin one. A plan with any fault adds nothing.

    \b
    Examples:
      hfr submit extra-runs.yaml --campaign rls2606
      hfr submit release.yaml --param branch=rls2606 && hfr wait
    """
    from hfr_celery.config.descriptor import parse_params
    from hfr_celery.local.access import open_context
    from hfr_celery.planning.reading import plan_document
    from hfr_celery.service.commands import admission

    values = parse_params(params)
    with open_context(create=True) as context:
        batch = admission.read_request(context, plan_document(plan, context.settings), values, campaign)
        receipt = admission.submit(context, batch)
        describe_receipt(batch, receipt, as_json)
        warn_if_stopped(context)


def warn_if_stopped(context: "ServiceContext") -> None:
    if not context.store.lab.is_watched():
        warn("No worker is running: the runs wait for `hfr serve`, or `hfr run` with this plan.")


def describe_receipt(batch: "Batch", receipt: "Receipt", as_json: bool = False) -> None:
    for warning in dict.fromkeys(batch.warnings):
        warn(f"warning: {warning}")
    if receipt.is_repeat:
        warn("warning: the campaign already had this plan, so its runs are now there twice; `hfr apply` takes them out")
    if batch.deadline and receipt.deadline and batch.deadline > receipt.deadline:
        stays = f"the campaign keeps its earlier deadline, {wording.moment(receipt.deadline)}"
        warn(f"warning: {stays}; `hfr apply` with its whole plan sets a later one")
    if as_json:
        print_json(receipt.summary())
        return
    numbers = receipt.numbers
    kept = f" {receipt.kept:,} more are kept from before, and not repeated." if receipt.kept else ""
    where = f"They {'begin the new' if receipt.is_new else 'join the'} campaign {receipt.campaign}."
    say(f"Queued {counted(len(numbers), 'run')}{_numbered(numbers)} from {batch.document.source}.{kept} {where}")


def _numbered(numbers: range) -> str:
    if len(numbers) > 1:
        return f" (numbers {numbers[0]} to {numbers[-1]})"
    return f" (number {numbers[0]})" if numbers else ""


@click.command()
@options.campaign
@options.as_json
def wait_command(campaign: str | None, as_json: bool) -> None:
    """Wait until the campaign has finished. Without a name, until there is one and all have finished.

    The exit code is 0 for a verdict up to Inconclusive, and 1 above it.

    \b
    Examples:
      hfr wait && hfr report --format junit --output results.xml
    """
    from redis import RedisError

    from hfr_celery.cli import display
    from hfr_celery.local.access import NoStateError, open_context
    from hfr_celery.service.queries.overview import overview

    picture, has_connected, has_told = None, False, False
    awaited = _Awaited(campaign)
    while picture is None:
        pause = _POLL_WHILE_STOPPED
        try:
            with open_context(patience=0 if has_connected else 3) as context:
                has_connected = True
                if finished := awaited.finished(context):
                    picture, pause = overview(context.store, chosen=finished), 0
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


class _Awaited:
    def __init__(self, name: str | None) -> None:
        self._name, self._seen = name, dict[str, None]()
        self._refuse_at = time.monotonic() + _TIME_TO_APPEAR

    def finished(self, context: "ServiceContext") -> list["CampaignReader"]:
        """Nothing until all have finished. Without a name, they are all that were under way during the wait."""
        from hfr_celery.service.campaigns import finishing
        from hfr_celery.service.queries.campaigns import current_campaigns, find_campaign, read_campaign

        store = context.store
        if self._name is None:
            self._seen |= {campaign.name: None for campaign in store.campaigns.live() if not campaign.is_over}
            if not finishing.is_finished(store):
                return []
            return list(filter(None, (find_campaign(context, name) for name in self._seen))) or current_campaigns(store)
        if finishing.is_work_arriving(store):
            return []
        reader = (find_campaign if time.monotonic() < self._refuse_at else read_campaign)(context, self._name)
        return [reader] if reader and reader.campaign.is_over else []
