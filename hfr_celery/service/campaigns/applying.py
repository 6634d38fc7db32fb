"""`hfr apply`. The order is stored first and then carried out in small steps, which anybody can resume."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hfr_celery.core.campaigns import admitting, applying
from hfr_celery.core.campaigns.applying import Difference, Order
from hfr_celery.core.campaigns.edits import Edit, edited, is_still_valid
from hfr_celery.core.campaigns.values import with_constants
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.errors import InputError
from hfr_celery.planning.batch import Batch
from hfr_celery.queues import Task
from hfr_celery.service.campaigns import loading
from hfr_celery.service.commands import admission
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.queries.campaigns import (
    CampaignReader,
    LiveCampaign,
    every_campaign,
    find_campaign,
    only,
    read_campaigns,
)
from hfr_celery.store.codec import in_chunks
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError, Transaction

_CHUNK = 1000  # runs a step; small enough that Redis stays free for a hand-over


class Preview(NamedTuple):
    before: Campaign | None  # None if the plan begins a campaign
    after: Campaign
    order: Order
    difference: Difference
    run_count: int = 0  # of the campaign, as it was read
    revision: int | None = None  # likewise, if Redis holds it

    @property
    def changes_something(self) -> bool:
        return bool(self.difference) or self.before != self.after or self.after.applying_since is not None


def preview(context: ServiceContext, batch: Batch, *, keep_finished: bool = False) -> Preview:
    """Changes nothing."""
    order = Order(batch.document.source, batch.wanted, keep_finished)
    if not (reader := _target(context, batch)):
        after = admitting.with_plan_applied(Campaign("", 0, name=batch.campaign or ""), batch.summary)
        return Preview(None, after, order, Difference(order.plan))
    revision = context.store.campaigns.revision(reader.campaign) if reader.is_live else None
    runs = list(reader.runs())
    after = with_constants(admitting.with_plan_applied(reader.campaign, batch.summary), runs, batch.summary.constants)
    return Preview(reader.campaign, after, order, applying.difference(after, runs, order), len(runs), revision)


def apply(context: ServiceContext, batch: Batch, seen: Preview) -> str:
    """Returns the campaign's name."""
    store = context.store
    if seen.before is None:
        return admission.submit(context, batch, joining=False).campaign
    if not seen.changes_something:
        return seen.after.name
    admission.check_size(store, seen.difference.growth)
    loading.load(context, seen.after.name)
    programs, anew = admission.stored_programs(context, batch), applying.gates_begun_anew(seen.difference)
    while True:
        try:
            with store.campaigns.admission() as step:
                found = next((campaign for campaign in step.live if campaign.id == seen.after.id), None)
                if not (found and _is_as_previewed(store, found, seen)):
                    raise InputError(f"the campaign '{seen.after.name}' was changed meanwhile; apply the plan again")
                is_unchanged = store.campaigns.revision(found) == seen.revision
                campaign = replace(
                    admitting.with_plan_applied(found, batch.summary),
                    constants=seen.after.constants,
                    past_constants=seen.after.past_constants,
                    overridden_gates=[gate for gate in found.overridden_gates if gate not in anew],
                    applying_since=max(store.control.now(), (found.applying_since or 0) + 0.001),
                )
                step.begin_order(campaign, seen.order, programs, batch.routes)
            break
        except ConflictError:
            continue
    _carry_out(context, campaign, seen.order, seen.difference if is_unchanged else None)
    return campaign.name


def finish_abandoned(context: ServiceContext) -> None:
    store = context.store
    for campaign in applying.abandoned(store.campaigns.live(), store.control.conditions()):
        if order := store.campaigns.order(campaign):
            _carry_out(context, campaign, order, None)


def _is_as_previewed(store: Store, campaign: Campaign, seen: Preview) -> bool:
    """No run was added since, and no other plan applied."""
    has_same_plan = seen.before is not None and admitting.has_same_plan(campaign, seen.before)
    return has_same_plan and store.runs.count(campaign) == seen.run_count


def _target(context: ServiceContext, batch: Batch) -> CampaignReader | None:
    if batch.campaign:
        return find_campaign(context, batch.campaign)
    reader: CampaignReader
    if campaign := admitting.meant_by(batch.summary, context.store.campaigns.live()):
        reader = LiveCampaign(context.store, campaign)
    elif readers := read_campaigns(context, None):
        reader = only(readers)
    else:
        return None
    _refuse_if_another_is_meant(context, batch, reader.campaign)
    return reader


def _refuse_if_another_is_meant(context: ServiceContext, batch: Batch, chosen: Campaign) -> None:
    """A re-spin of one release must not rewrite another, only because that one is under way or came last."""

    def has_plan(campaign: Campaign) -> bool:
        return batch.fingerprint in campaign.plans or Path(campaign.source).name == Path(batch.document.source).name

    if not has_plan(chosen) and (own := [r.campaign for r in every_campaign(context) if has_plan(r.campaign)]):
        raise InputError(
            f"{batch.document.source} is the plan of the campaign '{own[-1].name}', and not of the current one, "
            f"'{chosen.name}'; say which with --campaign"
        )


def _carry_out(context: ServiceContext, campaign: Campaign, order: Order, difference: Difference | None) -> None:
    """Ends early if somebody else has finished the order, or has replaced it."""
    store = context.store
    while store.campaigns.is_applying(campaign):
        if difference is None:
            difference = applying.difference(campaign, store.runs.all([campaign]), order)
        try:
            _edit(store, campaign, order, difference)
            _add(context, campaign, order, difference)
        except ConflictError:
            difference = None
    recovery.back_up_change(context)
    context.send(Task.TICK, extra=True)


def _edit(store: Store, campaign: Campaign, order: Order, difference: Difference) -> None:
    active = set(store.runs.active())
    edits = sorted(difference.edits, key=lambda edit: edit.run.number not in active)  # before they have time to change
    for chunk in in_chunks(edits, _CHUNK):
        transaction = store.runs.transaction()
        transaction.watch_whole(campaign)
        try:
            _commit(transaction, campaign, order, chunk, store.control.now())
        except ConflictError:  # most changes since the edits were decided, such as news from GitHub, leave them right
            transaction = store.runs.transaction()
            runs = transaction.load(edit.run.number for edit in chunk)
            if len(runs) < len(chunk) or not all(map(is_still_valid, chunk, runs)):
                raise
            renewed = [edit._replace(run=run) for edit, run in zip(chunk, runs, strict=True)]
            _commit(transaction, campaign, order, renewed, store.control.now())


def _commit(transaction: Transaction, campaign: Campaign, order: Order, edits: Iterable[Edit], now: float) -> None:
    transaction.guard_order(campaign)
    for edit in edits:
        transaction.put(edit.run, edited(edit, now, order.source))
    transaction.commit()


def _add(context: ServiceContext, campaign: Campaign, order: Order, difference: Difference) -> None:
    with context.store.campaigns.admission(context.archive.last_number()) as step:
        found = next((live for live in step.live if live.id == campaign.id), None)
        if found and found.applying_since == campaign.applying_since:
            runs = admitting.queued_runs(
                found, difference.added, step.next_number, context.store.control.now(), order.source
            )
            step.end_order(replace(found, applying_since=None, finished_at=None if runs else found.finished_at), runs)
