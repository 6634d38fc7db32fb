"""What finished runs teach about how long a job takes."""

import hashlib
import re
from collections.abc import Sequence
from statistics import median

from hfr_celery.core.lifecycle.timing import tested_for
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Attempt, Run, Spec, StageName
from hfr_celery.core.model.verdicts import Verdict

REMEMBERED = 20  # results kept for each job and each node
_RELEASE = re.compile(r"rls[0-9]{4}")


class Result(Record):
    """What an attempt with a result teaches."""

    job: str
    machine: str | None
    seconds: float  # from its start until its machine was free again
    passed: bool
    at: float
    tested: float | None = None  # how much of that was on the testbed; None if HFR cannot tell


def job_of(spec: Spec) -> str:
    """A key that is the same for one job in every campaign and on every branch."""
    inputs = sorted((name, _RELEASE.sub("", value)) for name, value in spec.inputs.items() if name != "branch")
    steady = [(name, value) for name, value in inputs if name not in spec.per_repeat_inputs]
    return hashlib.sha256(repr((spec.node, spec.work, steady)).encode()).hexdigest()[:20]


def lessons_of(run: Run) -> list[Result]:
    """All that the run teaches as it stands. What it no longer teaches is forgotten."""
    results = [result_of(run.spec, attempt) for attempt in run.attempts]
    return [
        result for result in (*results, *(_of_after_steps(run.spec, attempt) for attempt in run.attempts)) if result
    ]


def result_of(spec: Spec, attempt: Attempt) -> Result | None:
    """None unless the attempt did its work to the end."""
    stage = attempt.stages.get(StageName.EXPERIMENT)
    verdict = stage.verdict if stage else attempt.verdict
    if not attempt.has_result or attempt.ended_at is None or verdict.severity > Verdict.FAIL.severity:
        return None
    seconds = (attempt.released_at or attempt.ended_at) - attempt.started_at
    # A failure that was never seen testing may have spent its time waiting for a testbed.
    tested = tested_for(attempt) if attempt.running_since or not verdict.is_bad else None
    return Result(job_of(spec), attempt.machine, seconds, not verdict.is_bad, attempt.ended_at, tested)


def after_steps_of(spec: Spec) -> str:
    """The key under which the durations of a job's `after` steps are learned."""
    return f"{job_of(spec)} after"


def _of_after_steps(spec: Spec, attempt: Attempt) -> Result | None:
    stage = attempt.stages.get(StageName.AFTER)
    if not stage or stage.taken_at is None or stage.ended_at is None or stage.verdict.is_bad:
        return None
    return Result(after_steps_of(spec), None, stage.ended_at - stage.taken_at, True, stage.ended_at)


def usual_seconds(results: Sequence[Result]) -> float | None:
    """Runs that fail early say little about the job, so they count only where none has passed."""
    telling = [result for result in results if result.passed] or results
    return median(result.seconds for result in telling) if telling else None
