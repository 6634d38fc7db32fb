"""Whether a campaign has anything left to do."""

from msgspec.structs import replace

from hfr_celery.core.model.machines import Problem
from hfr_celery.core.model.runs import State
from hfr_celery.queues import Queue
from hfr_celery.store.connection import Store

_REBOOT = 3  # settle times for which a machine that has gone out of sight is taken to be as it was last seen


def all_runs_ended(store: Store) -> bool:
    return not store.runs.any_active() and not store.runs.tally().overall[State.QUEUED]


def loose_ends(store: Store) -> list[str]:
    """What a campaign whose runs have all ended still waits for, besides its last export."""
    lab, own_files = store.lab.layout(), store.lab.own_files()
    machines, conditions = store.lab.machines(lab.on_machine), store.control.conditions()
    ends = []
    if store.lab.is_watched() and not all(machine.was_tried for machine in machines.values()):
        ends.append("a first look at every machine")
    elif machines and not store.lab.is_watched():
        ends.append("a worker to watch the machines")
    for name, machine in machines.items():
        if (
            machine.problem is Problem.UNREACHABLE
            and conditions.now - machine.since < _REBOOT * conditions.policy.settle_time
        ):
            machines[name] = replace(machine, problem=None)
    left = {name for name, (_, job) in store.lab.ended_jobs_on(machines).items() if job.dead_since is not None}
    for name, machine in machines.items():
        files = machine.reservation.files if machine.reservation and machine.problem is None else ()
        if name in left or any(map(own_files.hfr_id_in, files)):
            ends.append(f"the removal of HFR's leftover reservation on {lab.testbed_name(name)}")
    return ends


def is_ready_to_finish(store: Store) -> bool:
    if not all_runs_ended(store):
        return False
    campaign = store.campaigns.current()
    return bool(campaign and campaign.finished_at is None) and not loose_ends(store)


def is_finished(store: Store) -> bool:
    """There is a campaign, it has finished, and no request is about to begin another."""
    if store.lab.is_watched() and (store.control.backlog(Queue.REQUESTS) or store.requests.any_unanswered()):
        return False
    campaign = store.campaigns.current()
    return bool(campaign and campaign.finished_at is not None)
