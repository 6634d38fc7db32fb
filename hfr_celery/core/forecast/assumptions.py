"""What a forecast takes for granted, in phrases that follow "assuming that"."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hfr_celery.core.blocking.blocks import Block, BlockKind
from hfr_celery.core.forecast.facts import Facts
from hfr_celery.core.forecast.margins import Duration
from hfr_celery.core.forecast.prospects import Prospect
from hfr_celery.core.forecast.remaining import Remaining
from hfr_celery.core.phrases import counted, node_name, span
from hfr_celery.core.placement.queues import RunQueue

_OVERDUE = 1.5  # times a run's usual duration
_RUNS_NAMED = 3


def of_machines(facts: Facts, runs: Sequence[Remaining], prospects: Mapping[str, Prospect]) -> Iterator[str]:
    """Only of those on which these runs' finish may depend."""
    lab = facts.conditions.lab
    nodes = {node for own in {run.queue.node for run in runs} for node in lab.pool_of(own)}
    for machine, prospect in prospects.items():
        if prospect.assumption and any(testbed.node in nodes for testbed in lab.on_machine[machine]):
            yield lab.testbed_name(machine) + prospect.assumption
    for waiting in facts.holds.waiting:
        testbed = lab.testbed_on(waiting.machine)
        node = testbed.node if testbed else waiting.hold.node
        if node in nodes and waiting.hold.expected_end(facts.conditions.now) is None:
            yield f"{testbed.name if testbed else f'a machine of {node}'} stays held once its hold begins"


def of_dispatching(facts: Facts, runs: Sequence[Remaining]) -> Iterator[str]:
    if not facts.is_managed:
        yield "HFR is started again at once"
    conditions, queues = facts.conditions, {run.queue for run in runs if not run.progress}
    if any(conditions.start_block(queue.node, queue.workflow_ref) for queue in queues):
        yield "the pause in dispatching ends at once"
    for place in sorted({_place(brake) for brake in brakes_on(facts, queues)}):
        yield f"the brake on {place} ends at once"


def of_runs(facts: Facts, runs: Sequence[Remaining], durations: Mapping[int, Duration | None]) -> Iterator[str]:
    if paused := sum(run.is_paused for run in runs):
        verb = "is" if paused == 1 else "are"
        yield f"{counted(paused, 'paused run')} {verb} resumed before the other runs are done"
    needed = {(queue.campaign, gate_id) for queue in {run.queue for run in runs} for gate_id in queue.needs}
    if any((gate := facts.gates.get(key)) and gate.pending and not gate.is_open for key in needed):
        yield "the gates' runs pass"
    overdue = [
        f"run {run.candidate.number} ends soon, after {span(lasted)} where {span(usual.seconds)} is usual"
        for run in runs
        if run.progress and not run.progress.is_ending and (usual := durations[run.candidate.number])
        if (lasted := facts.conditions.now - run.progress.began_at) > _OVERDUE * usual.seconds
    ]
    if facts.is_managed:  # otherwise they may have ended long ago
        yield from overdue if len(overdue) <= _RUNS_NAMED else [f"{len(overdue)} runs that are long overdue end soon"]


def brakes_on(facts: Facts, queues: Iterable[RunQueue]) -> list[Block]:
    places = {(queue.campaign, node) for queue in queues for node in (queue.node, None)}
    return [brake for brake in facts.conditions.brakes if (brake.campaign, brake.node) in places]


def _place(brake: Block) -> str:
    if brake.node is None:
        return brake.subject
    return ("a job of " if brake.kind is BlockKind.JOB_BRAKE else "") + node_name(brake.node)
