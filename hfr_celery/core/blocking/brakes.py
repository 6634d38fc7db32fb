"""The brake: while attempts get no result, only one run at a time is tried, until one survives."""

from collections.abc import Iterator

from hfr_celery.core import phrases
from hfr_celery.core.blocking import bad_machines, trials
from hfr_celery.core.blocking.blocks import Block, BlockKind, brake_scopes
from hfr_celery.core.blocking.situation import Situation
from hfr_celery.core.blocking.streaks import Spoiled, Streak
from hfr_celery.core.lifecycle.results import OUTLASTING
from hfr_celery.core.lifecycle.timing import began_testing_at
from hfr_celery.core.model.runs import Run, State

_LINKS = 3


def put_on(situation: Situation, kind: BlockKind, run: Run, streak: Streak) -> None:
    """The new brake takes the place of any narrower ones within it."""
    conditions = situation.conditions
    brake = Block(kind, _reason(kind, run, streak), conditions.now, subject=kind.brake_subject(run))
    brake.campaign, brake.node = run.campaign, None if kind is BlockKind.WORKFLOW_BRAKE else run.spec.node
    brake.trial_at = conditions.now + trials.wait_after(conditions, 0)
    for narrower in conditions.brakes:
        if narrower.subject.startswith(f"{brake.subject} "):
            conditions.lift(narrower)
    conditions.set_block(brake)
    streak.strikes += 1


def spoiled_within(situation: Situation, brake: Block, run: Run, streak: Streak) -> None:
    """The streak of a brake that is on has grown, by its trial or by a run that had already started."""
    conditions, latest = situation.conditions, streak.attempts[-1]
    changes: dict[str, object] = {"reason": _reason(brake.kind, run, streak)}
    if latest.run == brake.trial and latest.cause is not None:
        # A trial that outlasts its wait would be followed by the next at once, and keep the machine from other runs.
        wait_from = conditions.now if trials.has_other_work(situation, run.spec.node) else latest.started_at
        trial_at = wait_from + trials.wait_after(conditions, brake.strikes + 1)
        changes |= {"trial": None, "trial_at": trial_at, "strikes": brake.strikes + 1}
    conditions.change_block(brake, **changes)


def tend(situation: Situation, earlier: dict[str, list[Spoiled]]) -> None:
    """Lift each brake whose streak has ended, and choose the trials that are due. `earlier` has those streaks."""
    conditions = situation.conditions
    for brake in conditions.brakes:
        streak = situation.streaks.get(brake.scope)
        within = [run for run in (*situation.under_way(), *situation.waiting()) if brake.scope in brake_scopes(run)]
        if streak and not within and not any(map(_is_unfinished, map(situation.run, streak.runs))):
            del situation.streaks[brake.scope]  # its runs were cancelled
            conditions.lift(brake)
        elif not streak:
            conditions.lift(brake)
            if attempts := earlier.get(brake.scope):
                bad_machines.end_holds_for(situation, attempts)
        elif trials.is_due(situation, brake, streak, within):
            conditions.change_block(brake, trial=trials.choose(situation, brake, streak, within))


def moments_to_look_again(situation: Situation) -> Iterator[float]:
    """When a trial falls due, or one that is under way will have survived."""
    for brake in situation.conditions.brakes:
        yield brake.trial_at
        trial = next((run.current for run in situation.under_way() if run.number == brake.trial), None)
        if trial and (began := began_testing_at(trial)) is not None:
            yield began + OUTLASTING * max(spoiled.seconds for spoiled in situation.streaks[brake.scope].attempts)


def _is_unfinished(run: Run | None) -> bool:
    return run is not None and (run.state is not State.FINISHED or run.is_active)


def _reason(kind: BlockKind, run: Run, streak: Streak) -> str:
    spec, in_campaign = run.spec, run.campaign and f" in {run.campaign}"
    work, node = spec.workflow_ref or "experiments", phrases.node_name(spec.node)
    affected = {
        BlockKind.JOB_BRAKE: f"the job {spec.name} on {node}",
        BlockKind.NODE_BRAKE: f"{work} on the node {node}",
    }
    latest = [f"run {each.run}: {each.reason} {each.url}".strip() for each in streak.attempts[-_LINKS:]]
    return "\n".join(
        [
            f"attempts in a row have had no result, so HFR holds back {affected.get(kind, work)}{in_campaign}.",
            *latest,
            "HFR tries one run at a time, and goes on by itself when one survives; `hfr resume` does so at once",
        ]
    )
