"""Why a run is waiting. As in the alerts, times count from now."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.campaigns import gates
from hfr_celery.core.campaigns.gates import Gate, Gates, GateState
from hfr_celery.core.lifecycle.actions import awaits_reservation
from hfr_celery.core.model import quiet
from hfr_celery.core.model.attempts import AbsenceKind, Attempt
from hfr_celery.core.model.machines import TestbedStatus
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.views import TestbedView
from hfr_celery.core.phrases import counted, span
from hfr_celery.core.placement.queues import RunQueue
from hfr_celery.service.queries.github_waits import wait_of
from hfr_celery.service.queries.testbeds import testbed_views
from hfr_celery.store.connection import Store


def of_run(store: Store, run: Run, conditions: Conditions) -> str | None:
    if run.state is not State.QUEUED:
        return of_active(run, conditions)
    if run.paused:
        return f"`hfr resume {run.number}`: it is paused"
    if closed := gates.closed(store.runs.gates(), run.campaign, run.spec.needs):
        return _gates_to_pass(closed)
    if block := conditions.run_block(run):
        return f"dispatch to go on: {block.reason}"
    ahead = store.runs.ahead_of(run, store.lab.layout().pool_of(run.spec.node))
    awaited = _wished_for(run, conditions) or _free_machine(run.spec.node, testbed_views(store), conditions)
    return f"{awaited}, behind {counted(ahead, 'queued run')}" if ahead else awaited


def of_node(
    node: str,
    counts: Counter[str],
    queues: Iterable[RunQueue],
    known: Gates,
    testbeds: Sequence[TestbedView],
    conditions: Conditions,
) -> str | None:
    """`queues` are those that have runs in them."""
    if not counts[State.QUEUED]:
        return None
    closed = {queue: gates.closed(known, queue.campaign, queue.needs) for queue in queues if queue.node == node}
    if closed and all(closed.values()):
        return _gates_to_pass(next(iter(closed.values())))
    unblocked = [q for q in closed if not closed[q] and not conditions.start_block(node, q.workflow_ref)]
    if not unblocked:
        return "the pause to end"
    if all(conditions.brakes_all(queue) for queue in unblocked):
        return "a trial run to survive"
    return _free_machine(node, testbeds, conditions)


def _wished_for(run: Run, conditions: Conditions) -> str | None:
    wish, lab, node = run.wish, conditions.lab, run.spec.node
    if wish and (wish.only or wish.avoid):
        names = [lab.testbed_name(machine, node) for machine in wish.allowed(lab, node)]
        return f"its turn on {' or '.join(names)}" if names else "a topology file: no testbed is left that it may use"
    if wish and wish.failed_on and len(wish.failed_on) < len(lab.machines_of(node)):
        return f"a free machine, if possible not {' or '.join(wish.failed_on)}, where it had no result"
    return None


def _gates_to_pass(closed: Sequence[Gate]) -> str:
    return " and ".join(
        f"the gate {gate.id}, which has failed" if gate.state is GateState.FAILED else f"the gate {gate.id} to pass"
        for gate in closed
    )


def of_active(run: Run, conditions: Conditions) -> str | None:
    for name, stage in (entry for attempt in run.attempts for entry in attempt.open_stages):
        return f"its {name} steps to end" if stage.worker else f"a steps worker to take its {name} steps"
    for collection in (attempt.collection for attempt in run.attempts):
        if collection and collection.is_pending:
            return "its tests to be collected" + (f": {collection.problem}" if collection.problem else "")
    if run.needs_assessment and not run.current:
        return "HFR to decide whether it has a result"
    if not (attempt := run.current):
        return "its surplus run on GitHub to be cancelled" if run.is_active else None
    if run.spec.is_experiment or awaits_reservation(run):
        return f"HFR's reservation of {attempt.testbed or 'the next free machine'}"
    if attempt.sent_at:
        block = conditions.github_block
        return _during_outage(run, attempt, block.reason) if block else _of_dispatched(run, attempt, conditions)
    if block := conditions.start_block(run.spec.node, run.spec.workflow_ref):
        return f"dispatch to go on: {block.reason}"
    return "its turn at GitHub's write pace"


def _during_outage(run: Run, attempt: Attempt, reason: str) -> str:
    if run.state is State.RUNNING and not (attempt.released_at or attempt.stop):
        return f"its tests to end; meanwhile HFR cannot ask GitHub about it: {reason}"
    return f"GitHub to {'take its cancel' if attempt.stop else 'answer about it'}: {reason}"


def _of_dispatched(run: Run, attempt: Attempt, conditions: Conditions) -> str:
    if attempt.trouble and not attempt.stop:
        return f"GitHub to answer about it: {attempt.trouble.message}"
    if attempt.github is None:
        return f"its run to show in GitHub's list, sought for {span(attempt.unseen_for.elapsed)} so far"
    if wait := wait_of(attempt):
        return wait.value.what
    if attempt.stop:
        return f"GitHub to {'force-cancel' if attempt.stop.forcing else 'cancel'} it: {attempt.stop.reason}"
    if attempt.denials:
        return f"GitHub to know its run again (denied {counted(attempt.denials, 'time')})"
    if run.state is State.STARTED:
        left = span(conditions.policy.max_waiting_time - attempt.waited.elapsed)
        step = f"begin on {attempt.testbed}" if run.spec.is_placed else "reach a testbed"
        return f"its job to {step}, for up to {left} more"
    if attempt.absence and attempt.absence.kind is AbsenceKind.MAY_BE_LOOKING:
        return f"its job, which left {attempt.testbed} early, to end or to take another testbed"
    return "GitHub to report its end" if attempt.released_at else "its tests to end"


def _free_machine(node: str, testbeds: Sequence[TestbedView], conditions: Conditions) -> str:
    own = [testbed for testbed in testbeds if testbed.node == node and not testbed.retired]
    if windows := conditions.policy.quiet_windows.get(node):
        begins, ends = quiet.next_window(windows, conditions.now)
        if begins <= conditions.now:
            return f"the end of the quiet window, in {span(ends - conditions.now)}"
        if not own or any(testbed.status is TestbedStatus.AVAILABLE and not testbed.hold for testbed in own):
            left = span(begins - conditions.now)
            return f"its turn, if it can end before the quiet window in {left}; else that window's end"
    if not own:
        slots = conditions.slots_of(node)
        return f"one of its {counted(slots, 'slot')}" if slots else "a topology file: the node has no testbed"
    statuses = Counter("held" if testbed.hold else testbed.status.value for testbed in own)
    summary = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    if gaps := [testbed.gap_until for testbed in own if testbed.gap_until]:
        left = span(min(gaps) - conditions.now)
        return f"the end of a gap that is left for other people's jobs, in {left} ({summary})"
    if statuses[TestbedStatus.AVAILABLE]:
        return f"jobs that are on their way to pick their testbeds ({summary})"
    return f"a free machine ({summary})"
