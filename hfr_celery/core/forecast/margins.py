"""How far the real end of a run may lie from its booking."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import hypot, sqrt
from typing import NamedTuple

from hfr_celery.core.forecast.bookings import Booking
from hfr_celery.core.forecast.durations import Result, telling_seconds, usual_seconds

# Spreads are standard deviations, as shares of a duration.
_ASSUMED_SPREAD = 0.15  # between one job's runs, until results show otherwise
_ASSUMED_WEIGHT = 2  # results that this assumption counts for
_ESTIMATE_SPREAD = 0.2  # of an estimate around the truth; one person's estimates tend to err the same way
_SPREADS_EARLIER, _SPREADS_LATER = 1.5, 1.5
# Repeated attempts, brakes, stops and other people's jobs that are yet to come take a steady share of a long campaign.
# In a short one, a single such mishap weighs more.
_TROUBLE_SHARE, _MISHAP = 0.04, 0.65


class Duration(NamedTuple):
    """What is expected of each run of a job."""

    job: str
    seconds: float
    results: int  # that it rests on; 0 for an estimate
    spread: float


class Margins(NamedTuple):
    earlier: float
    later: float
    work: float  # the seconds of testing that they are for

    def stretched(self, seconds: float) -> "Margins":
        """Where that work is spread over so many seconds, as between quiet windows, an hour of it costs more."""
        factor = max(seconds / self.work, 1) if self.work else 1
        return Margins(self.earlier * factor, self.later * factor, self.work)


def duration_of(job: str, results: Sequence[Result], estimate: float | None) -> Duration | None:
    if not (usual := usual_seconds(results, estimate)):
        return None
    seen = telling_seconds(results, estimate)
    squares = _ASSUMED_WEIGHT * _ASSUMED_SPREAD**2 + sum((seconds / usual - 1) ** 2 for seconds in seen)
    return Duration(job, usual, len(seen), sqrt(squares / (_ASSUMED_WEIGHT + max(len(seen) - 1, 0))))


def margins_of(
    last: Booking, bookings: Mapping[int, Booking], durations: Mapping[int, Duration | None], now: float
) -> Margins:
    """They add up over the chain of runs that lead to this one. Both mappings are by run."""
    chance: list[float] = []  # each run's own luck, which evens out over many
    by_job: dict[str, float] = defaultdict(float)  # an error in a learned duration repeats with each run of the job
    estimated = work = longest = 0.0
    booking: Booking | None = last
    while booking:
        if (duration := durations[booking.run]) and booking.end > now:
            left = booking.end - max(booking.start, now)
            work, longest = work + left, max(longest, duration.seconds)
            exposed = sqrt(left * max(duration.seconds, left))  # a run under way has had part of its luck
            chance.append(exposed * duration.spread)
            if duration.results:
                by_job[duration.job] += exposed * duration.spread / sqrt(duration.results)
            else:
                estimated += exposed * _ESTIMATE_SPREAD
        booking = None if booking.follows is None else bookings[booking.follows]
    spread = hypot(*chance, *by_job.values(), estimated)
    trouble = _TROUBLE_SHARE * work + _MISHAP * sqrt(work * longest)
    return Margins(min(_SPREADS_EARLIER * spread, work), hypot(_SPREADS_LATER * spread, trouble), work)
