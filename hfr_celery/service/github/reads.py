"""Records what GitHub has answered about runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import following
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.job_endings import JobEnding
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.stays import Stay
from hfr_celery.github.client import RunAnswer
from hfr_celery.github.errors import RefusedError, UnavailableError
from hfr_celery.service.changes import update_each
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.store.codec import in_chunks

_AT_ONCE = 20  # in one transaction; more would often conflict with a hand-over


class Read(NamedTuple):
    run: Run
    known: Attempt  # as it was before GitHub was asked
    answer: RunAnswer | None  # None if GitHub denies the run


def record_reads(context: ServiceContext, reads: Sequence[Read]) -> None:
    for chunk in in_chunks(reads, _AT_ONCE):
        _record(context, chunk)


def _record(context: ServiceContext, reads: Sequence[Read]) -> None:
    def apply(run: Run, conditions: Conditions) -> None:
        for attempt in [attempt for attempt in run.all_attempts() if attempt.hfr_id in readings]:
            following.read(run, attempt, conditions, readings[attempt.hfr_id])

    stays = context.store.lab.stays([read.known.github.id for read in reads if read.known.github])
    readings = {read.known.hfr_id: _reading(context, read, stays) for read in reads}
    update_each(context, {read.run.number for read in reads}, apply)


def _reading(context: ServiceContext, read: Read, stays: Mapping[int, list[Stay]]) -> following.Reading:
    _, known, answer = read
    assert known.github
    report, etag = (answer.run or known.github, answer.etag) if answer else (None, "")
    ending = _ending(context, report.id) if report and following.needs_ending(report) else None
    return following.Reading(report, etag, ending, stays.get(known.github.id, []), known.read_after)


def _ending(context: ServiceContext, github_id: int) -> JobEnding | None:
    """A run must end even if GitHub will never list its jobs."""
    try:
        return context.github.ending_of(github_id)
    except (RefusedError, UnavailableError) as error:
        if not availability.note_failure(context, error):
            raise
        return None
