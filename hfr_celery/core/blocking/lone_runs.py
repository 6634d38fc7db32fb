"""A run that keeps getting no result while no other run shows whether the fault is its own.

Its re-runs follow each other within minutes, and a build stays broken for hours. So its last re-run is a brake's trial,
and its failure stands only once another run has got further meanwhile, or the brake has been on for long.
"""

from hfr_celery.core.blocking.blocks import Block, BlockKind, brake_scopes
from hfr_celery.core.blocking.situation import Situation
from hfr_celery.core.blocking.streaks import Spoiled, Streak
from hfr_celery.core.lifecycle import results, states
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.verdicts import Verdict

_LONGEST_WAIT = 24 * 3600


def should_wait(situation: Situation, run: Run, spoiled: Spoiled) -> bool:
    """It has at most one re-run left. What has never worked is not waited for: its set-up is likelier to be wrong."""
    last_but_one = max(situation.conditions.policy.max_re_runs - 1, 1)
    if not (_is_latest(run, spoiled) and run.re_runs >= last_but_one) or _others_got_further(situation, run):
        return False
    experience = situation.experience(run.spec)
    return bool(experience.of_job or (experience.of_node and not run.spec.is_experiment))


def has_waited_in_vain(situation: Situation, run: Run, spoiled: Spoiled, brake: Block) -> bool:
    conditions, streak = situation.conditions, situation.streaks.get(brake.scope)
    is_lone = brake.kind is BlockKind.JOB_BRAKE and streak is not None and streak.runs == {run.number}
    if not (is_lone and _is_latest(run, spoiled)) or states.has_re_run(run, conditions.policy):
        return False
    return _others_got_further(situation, run) or conditions.now - brake.since >= _LONGEST_WAIT


def _is_latest(run: Run, spoiled: Spoiled) -> bool:
    attempt = results.to_repeat(run)
    return attempt is not None and attempt.hfr_id == spoiled.hfr_id and attempt.verdict is not Verdict.CANCEL


def _others_got_further(situation: Situation, run: Run) -> bool:
    """Since its last failure but one. Such a run has taken that failure out of the workflow's streak."""
    of_workflow = situation.streaks.get(brake_scopes(run)[-1], Streak())
    undisputed = {spoiled.hfr_id for spoiled in of_workflow.attempts}
    return any(attempt.no_result and attempt.hfr_id not in undisputed for attempt in run.attempts[-2:])
