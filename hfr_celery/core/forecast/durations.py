"""What finished runs teach about how long a job takes, and how it fares on each machine."""

import hashlib
import re
from collections.abc import Sequence
from statistics import median

from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Conclusion, Run, Spec
from hfr_celery.core.model.verdicts import Verdict

REMEMBERED = 20  # results kept for each job and each machine
_RELEASE = re.compile(r"rls[0-9]{4}")


class Result(Record):
    job: str
    machine: str | None
    seconds: float  # from its start until its machine was free again
    passed: bool
    at: float


def job_of(spec: Spec) -> str:
    """A key that is the same for one job in every campaign and on every branch."""
    inputs = sorted((name, _RELEASE.sub("", value)) for name, value in spec.inputs.items() if name != "branch")
    steady = [(name, value) for name, value in inputs if name not in spec.per_repeat_inputs]
    return hashlib.sha256(repr((spec.node, spec.work, steady)).encode()).hexdigest()[:20]


def result_of(run: Run) -> Result | None:
    """None unless the run did its work to the end."""
    attempt = run.deciding_attempt
    if not attempt or attempt.ended_at is None or run.conclusion is not Conclusion.SUCCESS:
        return None
    if run.verdict.severity > Verdict.FAIL.severity or not (run.spec.is_experiment or attempt.github):
        return None
    seconds = (attempt.released_at or attempt.ended_at) - attempt.started_at
    return Result(job_of(run.spec), attempt.machine, seconds, not run.verdict.is_bad, attempt.ended_at)


def usual_seconds(results: Sequence[Result]) -> float | None:
    """Runs that fail early say little about the job, so they count only where none has passed."""
    telling = [result for result in results if result.passed] or results
    return median(result.seconds for result in telling) if telling else None
