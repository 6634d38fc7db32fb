"""A run: its place in the queue, its attempts and its history."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import field

from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.collection import Counts
from hfr_celery.core.model.no_results import NoResult
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.wishes import Wish

_PLACES = 2**40


class State(StrEnum):
    QUEUED = "queued"
    STARTED = "started"
    RUNNING = "running"
    CANCELED = "canceled"
    FINISHED = "finished"


_UNDER_WAY = (State.STARTED, State.RUNNING)


class Conclusion(StrEnum):
    SUCCESS = "success"  # followed to its end, whatever the tests did
    CANCELLED = "cancelled"
    GHA_FAILURE = "gha_failure"


class Exclusion(StrEnum):
    """Why a run is on record only, and counts in no verdict or report."""

    WITHDRAWN = "withdrawn"  # the plan no longer asks for it, and it has no result
    SUPERSEDED = "superseded"  # its result is for a value that the plan no longer has


class Event(Record, array_like=True):
    """An entry of a run's history. `source` and `target` are equal when the state did not change."""

    at: float
    source: State | None
    target: State
    reason: str
    hfr_id: str = ""


class EarlierResult(Record):
    """What a run had before it was retried."""

    hfr_id: str
    conclusion: Conclusion


def urgency_of(rank: float) -> float:
    """The part of a rank that campaigns do not take turns over: the priority, or the time of `hfr prio --first`."""
    return rank if rank < 0 else rank // (2 * _PLACES)


class Run(Record):
    number: int
    spec: Spec
    prio: int
    state: State = State.QUEUED
    at_front: bool = False  # of its priority
    paused: bool = False
    dropped: bool = False  # cancelled while queued, so no attempt stands for it but an `earlier` one
    conclusion: Conclusion | None = None
    nr_of_runs: int = 0  # attempts that have ended
    re_runs: int = 0  # those that count against nr_of_re_runs
    attempts: list[Attempt] = field(default_factory=list)
    strays: list[Attempt] = field(default_factory=list)  # dispatches taken for lost, which may yet turn up
    history: list[Event] = field(default_factory=list)
    campaign: str = ""  # its name
    excluded: Exclusion | None = None
    other_values: tuple[str, ...] = ()  # its values that are not its campaign's, such as build=rc1
    put_first_at: float | None = None  # it goes before every priority, and before runs that were put first earlier
    earlier: EarlierResult | None = None  # stands again if the retry is cancelled while queued
    retry_wish: Wish | None = None  # what its last retry asked for, in place of its entry's wish

    @property
    def wish(self) -> Wish | None:
        """None if its job picks its own testbed."""
        if not self.spec.is_placed:
            return None
        failed_on = {attempt.testbed for attempt in self.attempts if attempt.casts_doubt_on_machine}
        return (self.retry_wish or self.spec.wish or Wish())._replace(failed_on=tuple(sorted(failed_on)))

    @property
    def rank(self) -> int:
        """Its place in the queue; the lowest goes first."""
        if self.put_first_at is not None:
            return -1 - round(self.put_first_at * 1000)
        return (2 * self.prio + (not self.at_front)) * _PLACES + self.number

    @property
    def current(self) -> Attempt | None:
        """The attempt under way."""
        return self.attempts[-1] if self.state in _UNDER_WAY else None

    @property
    def deciding_attempt(self) -> Attempt | None:
        """The attempt that stands for the run. A queued run has none, even if it has been tried."""
        if self.dropped:
            return self.attempt(self.earlier.hfr_id) if self.earlier else None
        return self.attempts[-1] if self.attempts and self.state is not State.QUEUED else None

    @property
    def name(self) -> str:
        return attempt.name if (attempt := self.deciding_attempt) and attempt.name else self.spec.name

    @property
    def verdict(self) -> Verdict:
        if self.excluded is Exclusion.WITHDRAWN:
            return Verdict.NOT_SET
        if self.dropped and not self.earlier:
            return Verdict.CANCEL
        return attempt.overall_verdict if (attempt := self.deciding_attempt) else Verdict.NOT_SET

    @property
    def test_counts(self) -> Counts | None:
        attempt = self.deciding_attempt
        return attempt.collection.counts if attempt and attempt.collection else None

    @property
    def has_result(self) -> bool:
        return (attempt := self.deciding_attempt) is not None and attempt.has_result

    @property
    def no_result(self) -> NoResult | None:
        """Why it has finished without one. None for a run that was cancelled or given up."""
        return attempt.no_result if (attempt := self.deciding_attempt) else None

    @property
    def is_doubtful(self) -> bool:
        return (attempt := self.deciding_attempt) is not None and attempt.is_doubtful and not self.excluded

    @property
    def needs_assessment(self) -> bool:
        return any(attempt.can_be_assessed or attempt.unassessed_stays for attempt in self.attempts)

    @property
    def wants_reservation(self) -> bool:
        """HFR itself is to reserve the machine that its attempt has claimed."""
        return bool((attempt := self.current) and attempt.claim and (self.spec.is_placed or attempt.reserves))

    @property
    def may_release(self) -> bool:
        """Its job is under way on an assigned testbed, and may give that up before it ends."""
        return bool(self.spec.testbed_input) and self.state is State.RUNNING

    @property
    def can_start(self) -> bool:
        return self.state is State.QUEUED and not self.paused

    @property
    def is_active(self) -> bool:
        """Something of it is under way, so its campaign cannot finish."""
        if self.current is not None:
            return True
        for attempt in self.attempts:  # a plain loop, as every change to every run asks this several times
            if attempt.is_unassessed or attempt.awaits_tests or (attempt.stages and attempt.open_stages):
                return True
        return bool(self.strays) and any(stray.github and stray.ended_at is None for stray in self.strays)

    @property
    def ids(self) -> list[str]:
        """The hfr_ids and GitHub run ids by which it can be looked up."""
        attempts = list(self.all_attempts())
        return [*(attempt.hfr_id for attempt in attempts), *(str(a.github.id) for a in attempts if a.github)]

    def all_attempts(self) -> Iterator[Attempt]:
        yield from self.attempts
        yield from self.strays

    def attempt(self, hfr_id: str) -> Attempt | None:
        return next((attempt for attempt in self.all_attempts() if attempt.hfr_id == hfr_id), None)
