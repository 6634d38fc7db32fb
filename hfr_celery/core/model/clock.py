"""HFR's clock: it follows Redis's, but never jumps.

When Redis's clock is set, HFR goes on counting from where it was, and then closes the difference slowly. So no rule
ever meets a stored time that lies in the future, or hours that have passed in a moment.
"""

from typing import NamedTuple

from hfr_celery.core.model.records import Record

CATCH_UP_RATE = 1 / 20  # seconds of the difference that are made up in each second
_SMALLEST_STEP = 1.0
_MOST_BEHIND = 7 * 24 * 3600  # more would take too long to make up, and is taken like a time in which HFR was stopped


class Correction(Record):
    """What is added to Redis's time since its clock was last set."""

    offset: float = 0.0
    since: float = 0.0  # by Redis's clock
    most_ahead: float = 0.0  # the largest offset that there has been

    def offset_at(self, redis_time: float) -> float:
        left = max(0.0, abs(self.offset) - CATCH_UP_RATE * max(0.0, redis_time - self.since))
        return left if self.offset > 0 else -left

    def offset_when(self, now: float) -> float:
        """The same by HFR's time, for when Redis's has jumped."""
        sign = 1 if self.offset > 0 else -1
        left = (abs(self.offset) - CATCH_UP_RATE * (now - self.since)) / (1 - sign * CATCH_UP_RATE)
        return sign * min(max(left, 0.0), abs(self.offset))


class ClockReading(NamedTuple):
    redis_time: float
    correction: Correction
    reached: float  # the latest time that a worker has stored as its present
    asked_at: float  # these two are by the reader's own monotonic clock
    answered_at: float

    @property
    def now(self) -> float:
        return round(self.redis_time + self.correction.offset_at(self.redis_time), 3)


def needed_correction(earlier: ClockReading | None, reading: ClockReading) -> Correction | None:
    """The new correction if Redis's clock has been set. `earlier` was read by the same monotonic clock."""
    true_time = _true_time(earlier, reading)
    return None if true_time is None else correction_to(true_time, reading)


def correction_to(true_time: float, reading: ClockReading) -> Correction | None:
    """It never goes back behind a time that workers have reached."""
    if (offset := max(true_time, reading.reached) - reading.redis_time) < -_MOST_BEHIND:
        return None
    return Correction(round(offset, 3), reading.redis_time, max(offset, reading.correction.most_ahead))


def _true_time(earlier: ClockReading | None, reading: ClockReading) -> float | None:
    """None if the reading is right."""
    if earlier and earlier.correction == reading.correction:
        least, most = reading.asked_at - earlier.answered_at, reading.answered_at - earlier.asked_at
        margin = _SMALLEST_STEP + abs(most) / 1000  # two hosts' clocks drift apart
        is_step = not least - margin <= reading.redis_time - earlier.redis_time <= most + margin
        # If others have seen more time pass, it is this host that stood still.
        stood_still = reading.reached > earlier.now + most * (1 + CATCH_UP_RATE) + margin
        if is_step and not stood_still:
            return earlier.now + least
    return reading.reached if reading.now < reading.reached - _SMALLEST_STEP else None
