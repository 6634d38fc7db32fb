"""The step that finishes campaigns: their last exports, their copy in the archive, and then the mark."""

import time

from msgspec.structs import replace

from hfr_celery.core.campaigns import finishing
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.queues import Queue, Task
from hfr_celery.service.campaigns import keeping
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.monitor import exporting
from hfr_celery.store.connection import Store
from hfr_celery.store.vault import Vault

_EXPORT_PATIENCE = 5  # seconds to wait for an export that is being written; the next tick tries again
_SENDING_TIME = 600  # seconds from concealing a request's secrets until it is surely in the queue


def finish_soon(context: ServiceContext) -> None:
    """For the control worker, which leaves the slow part to the export worker."""
    if ended(context.store):
        context.send_periodic(Task.FINISH)


def finish(context: ServiceContext) -> None:
    """A campaign stays unfinished while its exports cannot be written, or if one of its runs changes meanwhile."""
    store = context.store
    revisions = {campaign.id: store.campaigns.revision(campaign) for campaign in store.campaigns.live()}
    ready = [campaign for campaign in ended(store) if campaign.id in revisions]
    if not ready or loose_ends(store):
        return
    for campaign in ready:
        # Once for each, so that the files end up with the last campaign alone.
        if not exporting.export(context, _EXPORT_PATIENCE):
            return
        finished = replace(campaign, finished_at=store.control.now())
        is_kept = keeping.keep_copy(context, finished)
        store.campaigns.finish(finished, revisions[campaign.id], store.runs.tally([campaign]).by_node, is_kept=is_kept)
    if not is_work_arriving(store):
        Vault(context.environment.state_dir).discard_requests(before=time.time() - _SENDING_TIME)
    context.send(Task.MONITOR)


def ended(store: Store) -> list[Campaign]:
    """The unfinished campaigns whose runs have all ended."""
    under_way = (campaign for campaign in store.campaigns.live() if campaign.finished_at is None)
    return [campaign for campaign in under_way if finishing.have_runs_ended(campaign, store.runs.tally([campaign]))]


def loose_ends(store: Store) -> list[str]:
    """What a campaign whose runs have all ended still waits for, besides its last export."""
    lab, is_watched = store.lab.layout(), store.lab.is_watched()
    machines = store.lab.machines(lab.on_machine)
    ends = []
    if is_watched and not all(machine.was_tried for machine in machines.values()):
        ends.append("a first look at every machine")
    elif machines and not is_watched:
        ends.append("a worker to watch the machines")
    machines = finishing.as_last_seen(machines, store.control.conditions())
    dead = {name for name, (_, job) in store.lab.ended_jobs_on(machines).items() if job.dead_since is not None}
    under_way = {run.current.hfr_id for run in store.runs.each(store.runs.active()) if run.current}
    for name in finishing.with_leftovers(machines, dead, store.lab.own_files(), under_way):
        ends.append(f"the removal of HFR's leftover reservation on {lab.testbed_name(name)}")
    return ends


def is_work_arriving(store: Store) -> bool:
    """A request is about to add to a campaign, or to begin one."""
    return store.lab.is_watched() and bool(store.control.backlog(Queue.REQUESTS) or store.requests.any_unanswered())


def is_finished(store: Store) -> bool:
    """There is a campaign, and none is under way or about to be."""
    if is_work_arriving(store):
        return False
    current = store.campaigns.current()
    return bool(current) and all(campaign.is_over for campaign in current)
