"""What finished runs teach about how long a job takes."""

import hashlib
import re
from collections.abc import Sequence
from statistics import fmean, median

from hfr_celery.core.lifecycle.timing import set_up_for, tested_for
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec, StageName
from hfr_celery.core.model.verdicts import Verdict

REMEMBERED = 20  # results kept for each job and each node
SMALL_PART = 0.25  # of a job's usual time; a failure within it has hardly tested
_BELIEVED_AFTER = 3  # quick failures, which then show that the job is like that
_LONGEST_SHARE = 2  # times the median, beyond which a result counts as no longer
_RELEASE = re.compile(r"rls[0-9]{4}")


class Result(Record):
    """What an attempt with a result teaches."""

    job: str
    machine: str | None
    seconds: float | None  # that it needed a machine for, to set up and to test; None if HFR cannot tell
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
    tested = tested_for(attempt)
    includes_waiting = attempt.lost_claim and not spec.is_placed and not any(s.start_seen for s in attempt.stays[-1:])
    seconds = None if tested is None or includes_waiting else set_up_for(attempt) + tested
    if verdict.is_bad and not attempt.running_since:
        tested = None  # a failure that was never seen testing may have spent its time waiting for a testbed
    return Result(job_of(spec), attempt.machine, seconds, not verdict.is_bad, attempt.ended_at, tested)


def after_steps_of(spec: Spec) -> str:
    """The key under which the durations of a job's `after` steps are learned."""
    return f"{job_of(spec)} after"


def _of_after_steps(spec: Spec, attempt: Attempt) -> Result | None:
    stage = attempt.stages.get(StageName.AFTER)
    if not stage or stage.taken_at is None or stage.ended_at is None or stage.verdict.is_bad:
        return None
    return Result(after_steps_of(spec), None, stage.ended_at - stage.taken_at, True, stage.ended_at)


def telling_seconds(results: Sequence[Result], estimate: float | None = None) -> list[float]:
    """The durations of a job's results, passed or failed, except for a few failures that were over far too soon."""
    timed = [(result.seconds, result.passed) for result in results if result.seconds is not None]
    passes = [seconds for seconds, passed in timed if passed]
    full = median(passes) if passes else estimate or max((seconds for seconds, _ in timed), default=0.0)
    telling = [seconds for seconds, passed in timed if passed or seconds >= SMALL_PART * full]
    if len(timed) - len(telling) >= max(_BELIEVED_AFTER, len(telling) + 1):
        return [seconds for seconds, _ in timed]
    longest = _LONGEST_SHARE * median(telling or [0])
    return [min(seconds, longest) for seconds in telling]


def usual_seconds(results: Sequence[Result], estimate: float | None = None) -> float | None:
    """How long a job's next run is expected to need a machine."""
    return fmean(telling) if (telling := telling_seconds(results, estimate)) else estimate
