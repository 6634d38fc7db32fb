"""Work that is due and not being done. One that lasts for several ticks makes HFR unhealthy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hfr_celery.core.blocking.blocks import BlockKind, Conditions
from hfr_celery.core.lifecycle import actions, stages
from hfr_celery.core.lifecycle.actions import Call
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run
from hfr_celery.core.placement.queues import RunQueue


class Stall(Record):
    since: float
    text: str


class Workload(NamedTuple):
    active: Sequence[Run]
    queues: Sequence[RunQueue]  # those that have runs whose turn may come
    startable: set[str]  # the nodes with a run that would start now on a free machine
    machines: Mapping[str, Machine]
    held: set[str]
    is_write_booked: bool  # a request to GitHub is waiting for its turn at the write pace


def stalls(earlier: Mapping[str, Stall], workload: Workload, conditions: Conditions) -> dict[str, Stall]:
    """A stall's key names the last progress of its kind, so any progress begins its time anew."""
    found = [*_of_active(workload, conditions), *_of_queued(workload, conditions)]
    return {key: Stall(earlier[key].since if key in earlier else conditions.now, text) for key, text in found}


def overdue(known: Iterable[Stall], conditions: Conditions) -> Stall | None:
    lasting = (stall for stall in known if conditions.now - stall.since > conditions.policy.overdue_after)
    return min(lasting, key=lambda stall: stall.since, default=None)


def _of_active(workload: Workload, conditions: Conditions) -> Iterator[tuple[str, str]]:
    attempts = [attempt for run in workload.active for attempt in run.all_attempts()]
    if (block := conditions.github_block) and any(a.sent_at and a.ended_at is None for a in attempts):
        yield "github", f"no run can be followed: {block.reason}"
    calls = {action.call for run in workload.active if (action := actions.next_action(run, conditions))}
    if Call.READ in calls:
        yield f"reads {max(attempt.read_after for attempt in attempts)}", "no run has been read from GitHub"
    if calls - {Call.READ} and not workload.is_write_booked:
        last = max(max(a.sent_at or 0, (a.stop and a.stop.asked_at) or 0) for a in attempts)
        yield f"writes {last}", "a dispatch or a cancel is due, and none is sent"
    is_running_steps = any(stage.worker for attempt in attempts for _, stage in attempt.open_stages)
    if not is_running_steps and (due := [run.number for run in workload.active if stages.due(run)]):
        yield f"steps {min(due)}", "steps are due, and no steps worker takes them"


def _of_queued(workload: Workload, conditions: Conditions) -> Iterator[tuple[str, str]]:
    """Waiting for the operator's pause, hold or quiet window, or for somebody else's job, is no stall."""
    lab, busy = conditions.lab, {run.spec.node for run in workload.active}
    for queue in workload.queues:
        node, block = queue.node, conditions.start_block(queue.node, queue.workflow_ref)
        if (block and block.kind is BlockKind.PAUSE) or busy.intersection(lab.pool_of(node)):
            continue
        block = block or conditions.brakes_all(queue)
        names = lab.machines_of(node)
        machines = [workload.machines[name] for name in names if name not in workload.held]
        free = [machine.is_free for machine in machines]
        has_machine = any(free) if queue.wish is None else sum(free) == len(names) > 0
        if not block and node in workload.startable and (conditions.slots_of(node) or has_machine):
            yield f"start {node}", f"{node or 'a slot'} is free for a queued run, and none is started"
        elif block and not busy:
            yield "blocked", f"no run can start: {block.reason}"
        elif not busy and (machines or not names) and all(machine.problem is not None for machine in machines):
            yield "no machine", f"no run can start: {node} has no machine that can be reached"
