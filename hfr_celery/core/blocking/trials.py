"""A brake's trials: when the next is due, which run it is, and on which machine."""

from collections import Counter
from collections.abc import Sequence

from hfr_celery.core.blocking import bad_machines
from hfr_celery.core.blocking.blocks import Block, Conditions, brake_scopes
from hfr_celery.core.blocking.situation import Situation
from hfr_celery.core.blocking.streaks import Streak, machine_scope
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.policy import LONGEST_RETRY_WAIT
from hfr_celery.core.model.runs import Run, State

_GROWTH = 1.2  # slow, since a trial costs minutes of one machine, and waiting idles all of them
_LONGEST_WAY_TO_A_TESTBED = 3600  # a trial that takes longer no longer keeps the next one waiting
_WAITS_HELD_FOR = 3


def wait_after(conditions: Conditions, failed_trials: int) -> float:
    return min(conditions.policy.first_retry_wait * _GROWTH ** min(failed_trials, 200), LONGEST_RETRY_WAIT)


def is_due(situation: Situation, brake: Block, streak: Streak, within: Sequence[Run]) -> bool:
    """`within` are the runs that the brake covers."""
    under_way, now = [run for run in within if run.current], situation.conditions.now
    cause, workflows = streak.attempts[-1].cause, {run.spec.workflow_ref for run in within}
    if cause is Cause.DISPLACED and any(run.spec.workflow_ref in workflows for run in situation.under_way()):
        return False  # another run would cancel those, whatever their campaign
    if cause is None and under_way:
        return False  # another run would wait beside them for a machine
    for run in under_way:
        is_stuck = run.state is State.STARTED and now - run.attempts[-1].started_at > _LONGEST_WAY_TO_A_TESTBED
        if run.number == brake.trial and not is_stuck:
            return False
    return now >= brake.trial_at


def choose(situation: Situation, brake: Block, streak: Streak, within: Sequence[Run]) -> int | None:
    """A run that can start now, and is the least like those that failed, so that no narrower fault holds all up."""
    nodes = Counter(spoiled.node for spoiled in streak.attempts)
    jobs = Counter(spoiled.job for spoiled in streak.attempts)
    spoiled_runs = streak.runs
    queued = [run for run in within if run.can_start]
    its_nodes = {run.spec.node for run in queued}
    _avoid_bad_machines(situation, brake, sorted(its_nodes))
    lacks_machine = {node: bool(situation.machines(node)) and not _free(situation, node) for node in its_nodes}

    def order(run: Run) -> tuple[int, ...]:
        node, job = run.spec.node, brake_scopes(run)[0]
        return lacks_machine[node], nodes[node], jobs[job], run.number in spoiled_runs

    return min(queued, key=order).number if queued else None


def steer_away(situation: Situation, brake: Block, machine: str, node: str) -> None:
    """Jobs pick the first free machine, so a bad one would spoil every trial long after the wider fault has passed.

    A machine that other runs are waiting for is left to them: they show whether it is bad.
    """
    if bad_machines.has_stand_in(situation, machine, node) and not has_other_work(situation, node):
        seconds = _WAITS_HELD_FOR * wait_after(situation.conditions, brake.strikes)
        bad_machines.hold(situation, machine, "the next trial of a brake is to use another machine", seconds)


def has_other_work(situation: Situation, node: str) -> bool:
    """Whether runs that no brake covers are waiting for the node."""
    return any(run.spec.node == node and not situation.conditions.brake_on(run) for run in situation.waiting())


def _avoid_bad_machines(situation: Situation, brake: Block, nodes: Sequence[str]) -> None:
    """One that has been held for its failures gets a trial only when every free machine has failed as often."""
    free = [
        (machine, node, situation.streaks.get(machine_scope(machine), Streak()))
        for node in nodes
        for machine in _free(situation, node)
    ]
    fewest = min((len(streak.attempts) for *_, streak in free), default=0)
    for machine, node, streak in free:
        if streak.strikes and len(streak.attempts) > fewest:
            steer_away(situation, brake, machine, node)


def _free(situation: Situation, node: str) -> list[str]:
    return [name for name, each in situation.machines(node).items() if each.is_free and not situation.hold_on(name)]
