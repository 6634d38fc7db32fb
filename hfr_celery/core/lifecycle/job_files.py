"""Which reservation files are a job's own. A person's `ticket-42` also ends in a number, which may be a job's id."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from hfr_celery.core.model.attempts import Attempt, WorkflowRun
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.stays import Stay


def own_stays(run: Run, attempt: Attempt, stays: Sequence[Stay], report: WorkflowRun | None = None) -> list[Stay]:
    """Those under the run's own name; without any, those under the first name that appeared while it was alive."""
    expected = _expected_files(run, attempt)
    if named := [stay for stay in stays if expected.intersection(stay.files) or not stay.files]:
        return named
    began, ended = attempt.sent_at or attempt.started_at, _end_of(report or attempt.github)
    in_time = [stay for stay in stays if began <= stay.since <= ended]
    first = min(in_time, key=lambda stay: stay.since, default=None)
    return [stay for stay in in_time if first and set(first.files).intersection(stay.files)]


def own_files(run: Run, attempt: Attempt) -> tuple[str, ...]:
    ending = f"-{attempt.github.id}" if attempt.github else ""
    seen = {file for stay in own_stays(run, attempt, attempt.stays) for file in stay.files if file.endswith(ending)}
    return tuple(sorted(_expected_files(run, attempt) | seen))


def is_reserved_by(run: Run, github_id: int, files: Sequence[str]) -> bool:
    attempts = (attempt for attempt in run.all_attempts() if attempt.github and attempt.github.id == github_id)
    return any(file in files for attempt in attempts for file in own_files(run, attempt))


def _expected_files(run: Run, attempt: Attempt) -> set[str]:
    """Named after the run, as CSIT's jobs do it, or after the workflow."""
    names = (attempt.name or run.spec.name, run.spec.work)
    return {f"{name}-{attempt.github.id}".replace("/", "-") for name in names} if attempt.github else set()


def _end_of(report: WorkflowRun | None) -> float:
    if report and report.is_completed and report.updated_at:
        with suppress(ValueError):
            return datetime.fromisoformat(report.updated_at).timestamp() + 1  # GitHub gives whole seconds
    return math.inf
