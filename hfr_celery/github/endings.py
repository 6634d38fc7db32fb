"""How a completed run ended, from its jobs and their annotations."""

from datetime import datetime

import msgspec

from hfr_celery.core.model.job_endings import Interruption, JobEnding
from hfr_celery.github.errors import RefusedError
from hfr_celery.github.transport import Transport, decoded

_UNSUCCESSFUL = ("failure", "cancelled", "timed_out")
# GitHub tells why it ended a job only in the words of an annotation.
_INTERRUPTIONS = {
    "has exceeded the maximum execution time": Interruption.TIME_OUT,
    "higher priority waiting request": Interruption.CONCURRENCY,
    "lost communication with the server": Interruption.RUNNER_LOST,
    "runner has received a shutdown signal": Interruption.RUNNER_LOST,
}


class _Step(msgspec.Struct):
    name: str
    status: str = ""
    conclusion: str | None = None


class _Job(msgspec.Struct):
    name: str
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    check_run_url: str = ""
    steps: list[_Step] = []

    @property
    def seconds(self) -> float | None:
        return (
            max((self.completed_at - self.started_at).total_seconds(), 0)
            if self.started_at and self.completed_at
            else None
        )

    @property
    def failed_step(self) -> str:
        """A lost runner leaves its step in progress."""
        return next((s.name for s in self.steps if s.conclusion in _UNSUCCESSFUL or s.status == "in_progress"), "")


class _Jobs(msgspec.Struct):
    jobs: list[_Job]


class _Annotation(msgspec.Struct):
    message: str | None = None


def read_ending(transport: Transport, github_id: int) -> JobEnding:
    jobs = [job for page in transport.pages(f"/actions/runs/{github_id}/jobs") for job in decoded(page, _Jobs).jobs]
    if not jobs:
        return JobEnding()
    if not (failed := [job for job in jobs if job.conclusion in _UNSUCCESSFUL]):
        longest = max(jobs, key=lambda job: job.seconds or 0)
        return JobEnding(longest.name, seconds=longest.seconds)
    first = min(failed, key=lambda job: job.completed_at.timestamp() if job.completed_at else float("inf"))
    said = _annotations(transport, first)
    interruption = next((kind for words, kind in _INTERRUPTIONS.items() if words in (said or "")), None)
    if first.conclusion == "timed_out":
        interruption = Interruption.TIME_OUT
    return JobEnding(first.name, first.failed_step, first.seconds, interruption, annotated=said is not None)


def _annotations(transport: Transport, job: _Job) -> str | None:
    """None if the token may not read checks."""
    if not (check_run := job.check_run_url.rpartition("/")[2]).isdecimal():
        return None
    try:
        pages = list(transport.pages(f"/check-runs/{check_run}/annotations"))
    except RefusedError:
        return None
    return "\n".join(each.message or "" for page in pages for each in decoded(page, list[_Annotation]))
