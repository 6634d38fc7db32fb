"""Runs, experiments and `after` steps that last far beyond their usual time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.durations import Result, after_steps_of, job_of, usual_seconds
from hfr_celery.core.forecast.usual_time import own_time
from hfr_celery.core.lifecycle.timing import began_testing_at
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec, StageName

_FAR_BEYOND = 2  # times its usual time
_BEYOND_THE_NODE = 3  # times the longest of the node's other runs, for a job with no time of its own
_UNKNOWN_RUN, _UNKNOWN_AFTER_STEPS = 36 * 3600, 6 * 3600  # the limits where there is nothing to go by


class Overrun(NamedTuple):
    stage: StageName | None  # None: the run itself
    lasted: float
    usual: float | None


def lessons_needed(runs: Sequence[Run]) -> set[str]:
    return {key for run in runs for key in (job_of(run.spec), *([after_steps_of(run.spec)] if run.spec.stages else []))}


def overrun_of(
    run: Run, learned: Mapping[str, Sequence[Result]], of_node: Sequence[Result], conditions: Conditions
) -> Overrun | None:
    """`learned` has the results for the keys that `lessons_needed` gives."""
    now, margin = conditions.now, conditions.policy.settle_time
    attempt = run.current if run.state is State.RUNNING else None
    if attempt and not attempt.stop and (began := began_testing_at(attempt)) is not None:
        usual, limit = _limit(run.spec, learned[job_of(run.spec)], of_node)
        if now - began > limit + margin:
            return Overrun(None, now - began, usual)
    for stage in filter(None, (attempt.stages.get(StageName.AFTER) for attempt in run.attempts)):
        if stage.ended_at is None and stage.taken_at is not None:
            usual = usual_seconds(learned[after_steps_of(run.spec)])
            if now - stage.taken_at > (_UNKNOWN_AFTER_STEPS if usual is None else _FAR_BEYOND * usual) + margin:
                return Overrun(StageName.AFTER, now - stage.taken_at, usual)
    return None


def _limit(spec: Spec, of_job: Sequence[Result], of_node: Sequence[Result]) -> tuple[float | None, float]:
    if usual := own_time(spec, of_job).seconds:
        return usual, _FAR_BEYOND * usual
    longest = max((result.tested or 0.0 for result in of_node), default=0.0)
    return None, _BEYOND_THE_NODE * longest if longest and not spec.is_experiment else _UNKNOWN_RUN
