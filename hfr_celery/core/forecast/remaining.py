"""The runs that have yet to end, and how much of each is left."""

from typing import NamedTuple

from hfr_celery.core.campaigns.gates import Standing, standing_of
from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.lifecycle.timing import LONGEST_SET_UP, began_testing_at, set_up_for
from hfr_celery.core.model.attempts import AbsenceKind, Attempt
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.queues import RunQueue, queue_of

_FIRST, _LAST = -(2**61), 2**61  # ranks beyond all that runs have
_OVERRUN = 0.05  # of the time that a run has lasted, for which it is expected to go on at least


class UnderWay(NamedTuple):
    """Of a run that has its machine or slot, or has finished with it."""

    machine: str | None
    began_at: float  # as if it had never had to wait
    is_ending: bool = False  # it has finished testing, or is being cancelled

    def end(self, seconds: float, now: float) -> float:
        return now if self.is_ending else max(self.began_at + seconds, now + _OVERRUN * (now - self.began_at))


class Remaining(NamedTuple):
    candidate: Candidate
    queue: RunQueue
    job: str
    estimate: float | None
    gate: str  # that waits for it
    is_paused: bool
    progress: UnderWay | None  # None while it needs a machine


def remaining_of(run: Run, now: float, is_on_slot: bool) -> Remaining | None:
    attempt, spec = run.current, run.spec
    if attempt is None and run.state is not State.QUEUED:
        return None
    is_queued = attempt is None or bool(attempt.stop and attempt.stop.rerun)
    progress = _progress(attempt, now, is_on_slot) if attempt and not is_queued else None
    # A job that is looking for a machine takes the next one, and the scheduler passes a paused run over.
    rank = _FIRST + run.number if not is_queued else _LAST + run.number if run.paused else run.rank
    return Remaining(
        Candidate(rank, run.number, spec.node, spec.is_placed),
        queue_of(run),
        job_of(spec),
        spec.estimate,
        spec.gate if standing_of(run) is Standing.PENDING else "",
        is_queued and run.paused,
        progress,
    )


def _progress(attempt: Attempt, now: float, is_on_slot: bool) -> UnderWay | None:
    absence = attempt.absence and attempt.absence.kind
    if (attempt.stop and attempt.stop.is_for_good) or (attempt.released_at and not absence):
        return UnderWay(None if attempt.released_at else attempt.machine, attempt.started_at, is_ending=True)
    if absence is AbsenceKind.MAY_BE_LOOKING:
        return None
    if (began := began_testing_at(attempt)) is not None:
        is_dated = not attempt.stays or attempt.stays[-1].start_seen or attempt.lost_claim
        began_at = began - set_up_for(attempt) if is_dated else attempt.sent_at or attempt.started_at
        return UnderWay(attempt.machine, began_at)
    if attempt.claim or is_on_slot:
        has_waited = attempt.lost_claim or now - attempt.started_at > LONGEST_SET_UP
        return UnderWay(attempt.claim, now if has_waited else attempt.started_at)
    return None
