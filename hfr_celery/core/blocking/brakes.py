"""The brake: while attempts get no result, only one run at a time is tried, until one survives."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hfr_celery.core import phrases
from hfr_celery.core.blocking import bad_machines
from hfr_celery.core.blocking.blocks import BRAKES, Block, BlockKind, Conditions, brake_scopes
from hfr_celery.core.blocking.situation import Situation
from hfr_celery.core.blocking.streaks import Spoiled, Streak
from hfr_celery.core.lifecycle.results import OUTLASTING
from hfr_celery.core.lifecycle.timing import began_testing_at
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.policy import LONGEST_RETRY_WAIT
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec

_GROWTH = 1.2  # slow, since a trial costs minutes of one machine, and waiting idles all of them
_LONGEST_WAY_TO_A_TESTBED = 3600  # a trial that takes longer no longer keeps the next one waiting
_LINKS = 3


def put_on(situation: Situation, kind: BlockKind, spec: Spec, streak: Streak) -> None:
    """The new brake takes the place of any narrower ones within it."""
    conditions = situation.conditions
    brake = Block(kind, _reason(kind, spec, streak), conditions.now, subject=kind.brake_subject(spec))
    brake.node, brake.trial_at = _node_of(kind, spec), conditions.now + wait_after(conditions, 0)
    for narrower in conditions.brakes:
        if narrower.subject.startswith(f"{brake.subject} "):
            conditions.lift(narrower)
    conditions.set_block(brake)
    streak.strikes += 1


def wait_after(conditions: Conditions, failed_trials: int) -> float:
    return min(conditions.policy.first_retry_wait * _GROWTH ** min(failed_trials, 200), LONGEST_RETRY_WAIT)


def spoiled_within(situation: Situation, brake: Block, spec: Spec, streak: Streak) -> None:
    """The streak of a brake that is on has grown, by its trial or by a run that had already started."""
    conditions, latest = situation.conditions, streak.attempts[-1]
    changes: dict[str, object] = {"reason": _reason(brake.kind, spec, streak)}
    if latest.run == brake.trial and latest.cause is not None:
        # A trial that outlasts its wait would be followed by the next at once, and keep the machine from other runs.
        wait_from = conditions.now if has_other_work(situation, spec.node) else latest.started_at
        trial_at = wait_from + wait_after(conditions, brake.strikes + 1)
        changes |= {"trial": None, "trial_at": trial_at, "strikes": brake.strikes + 1}
    conditions.change_block(brake, **changes)


def has_other_work(situation: Situation, node: str) -> bool:
    """Whether runs that no brake covers are waiting for the node."""
    return any(run.spec.node == node and not situation.conditions.brake_on(run.spec) for run in situation.waiting())


def tend(situation: Situation, earlier: dict[str, list[Spoiled]]) -> None:
    """Lift each brake whose streak has ended, and choose the trials that are due. `earlier` has those streaks."""
    conditions = situation.conditions
    for brake in conditions.brakes:
        streak = situation.streaks.get(brake.scope)
        within = [
            run for run in (*situation.under_way(), *situation.waiting()) if brake.scope in brake_scopes(run.spec)
        ]
        if streak and not within and not any(map(_is_unfinished, map(situation.run, streak.runs))):
            del situation.streaks[brake.scope]  # its runs were cancelled
            conditions.lift(brake)
        elif not streak:
            conditions.lift(brake)
            if attempts := earlier.get(brake.scope):
                bad_machines.end_holds_for(situation, attempts)
        elif _is_trial_due(brake, streak, within, conditions.now):
            conditions.change_block(brake, trial=_choose_trial(situation, streak, within))


def moments_to_look_again(situation: Situation) -> Iterator[float]:
    """When a trial falls due, or one that is under way will have survived."""
    for brake in situation.conditions.brakes:
        yield brake.trial_at
        trial = next((run.current for run in situation.under_way() if run.number == brake.trial), None)
        if trial and (began := began_testing_at(trial)) is not None:
            yield began + OUTLASTING * max(spoiled.seconds for spoiled in situation.streaks[brake.scope].attempts)


def _is_unfinished(run: Run | None) -> bool:
    return run is not None and (run.state is not State.FINISHED or run.is_active)


def _is_trial_due(brake: Block, streak: Streak, within: Sequence[Run], now: float) -> bool:
    under_way = [run for run in within if run.current]
    if under_way and streak.attempts[-1].cause in (Cause.DISPLACED, None):
        return False  # another run would cancel those, or wait beside them
    for run in under_way:
        is_stuck = run.state is State.STARTED and now - run.attempts[-1].started_at > _LONGEST_WAY_TO_A_TESTBED
        if run.number == brake.trial and not is_stuck:
            return False
    return now >= brake.trial_at


def _choose_trial(situation: Situation, streak: Streak, within: Sequence[Run]) -> int | None:
    """A run that can start now, and is the least like those that failed, so that no narrower fault holds all up."""
    nodes = Counter(spoiled.node for spoiled in streak.attempts)
    jobs = Counter(spoiled.job for spoiled in streak.attempts)
    spoiled_runs = streak.runs
    campaigns = Counter(run.campaign for run in within if run.number in spoiled_runs)
    queued = [run for run in within if run.can_start]
    has_machine = {node: _has_free_machine(situation, node) for node in {run.spec.node for run in queued}}

    def order(run: Run) -> tuple[bool, int, int, int]:
        node = run.spec.node
        return not has_machine[node], nodes[node], campaigns[run.campaign], jobs[brake_scopes(run.spec)[0]]

    return min(queued, key=order).number if queued else None


def _has_free_machine(situation: Situation, node: str) -> bool:
    machines = situation.machines(node)
    return not machines or any(each.is_free and not situation.hold_on(name) for name, each in machines.items())


def _node_of(kind: BlockKind, spec: Spec) -> str | None:
    return None if kind is BRAKES[-1] else spec.node


def _reason(kind: BlockKind, spec: Spec, streak: Streak) -> str:
    work, node = spec.workflow_ref or "experiments", phrases.node_name(spec.node)
    affected = {
        BlockKind.JOB_BRAKE: f"the job {spec.name} on {node}",
        BlockKind.NODE_BRAKE: f"{work} on the node {node}",
    }
    latest = [f"run {each.run}: {each.reason} {each.url}".strip() for each in streak.attempts[-_LINKS:]]
    return "\n".join(
        [
            f"attempts in a row have had no result, so HFR holds back {affected.get(kind, work)}.",
            *latest,
            "HFR tries one run at a time, and goes on by itself when one survives; `hfr resume` does so at once",
        ]
    )
