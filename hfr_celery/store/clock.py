"""Reading HFR's clock from Redis, and correcting it for all workers when Redis's own has been set."""

import logging
import threading
import time
from typing import Any

from hfr_celery.core.model.clock import ClockReading, Correction, needed_correction
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode_optional, encode, seconds

log = logging.getLogger(__name__)

# Linux's plain monotonic clock stops while the host sleeps, which would look like a step of Redis's.
_OWN_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def stream_id(redis: Client, moment: float) -> int:
    """Redis numbers a stream's entries by its own clock. Those made after `moment` have at least this id."""
    correction = decode_optional(redis.get(keys.CLOCK), Correction) or Correction()
    return max(0, int((moment - correction.most_ahead) * 1000))


class Clock:
    def __init__(self, redis: Client) -> None:
        self._redis = redis
        self._last: ClockReading | None = None
        self._correcting = threading.Lock()

    def now(self) -> float:
        return self.read_with(self._redis.pipeline(transaction=False))[0]

    def read_with(self, pipe: Client) -> tuple[float, list[Any]]:
        """The time, and the replies to the commands that wait in `pipe`, in one round trip."""
        earlier = self._last
        reading, replies = self._read(pipe)
        if (earlier and earlier.correction != reading.correction) or needed_correction(earlier, reading):
            return self._correct().now, replies
        self._last = reading
        return reading.now, replies

    def offset(self) -> float:
        """How far HFR's clock is ahead of Redis's."""
        reading = self._correct()
        return reading.correction.offset_at(reading.redis_time)

    def _read(self, pipe: Client) -> tuple[ClockReading, list[Any]]:
        asked_at = time.clock_gettime(_OWN_CLOCK)
        *replies, (stored, *reached), now = pipe.mget(keys.CLOCK, keys.TICKED_AT, keys.WATCHED_AT).time().execute()
        correction = decode_optional(stored, Correction) or Correction()
        latest = max(float(moment or 0) for moment in reached)
        return ClockReading(seconds(now), correction, latest, asked_at, time.clock_gettime(_OWN_CLOCK)), replies

    def _correct(self) -> ClockReading:
        with self._correcting:
            while True:
                reading, _ = self._read(self._redis.pipeline(transaction=False))
                if not (correction := needed_correction(self._last, reading)):
                    self._last = reading
                    return reading
                self._publish(reading, correction)
                self._last = None

    def _publish(self, reading: ClockReading, correction: Correction) -> None:
        """Of all the workers that notice one step, only the first corrects it."""
        set_back = correction.offset - reading.correction.offset_when(correction.since + correction.offset)
        leases = [keys.WATCHER, *self._redis.scan_iter(keys.mutex("*"), count=10_000)] if set_back > 0 else []

        def change(pipe: Client) -> None:
            if (decode_optional(pipe.get(keys.CLOCK), Correction) or Correction()) != reading.correction:
                return
            # Keys expire by Redis's own clock, so these would last longer by as much as it was set back.
            lasting = {key: pipe.pttl(key) - int(set_back * 1000) for key in leases}
            pipe.multi()
            pipe.set(keys.CLOCK, encode(correction)).delete(keys.NEXT_WRITE)
            for key, left in lasting.items():
                pipe.pexpire(key, max(left, 1))
            log.warning("Redis's clock was set by %+.0f s; HFR counts on, and catches up slowly", -set_back)

        self._redis.transaction(change, keys.CLOCK)
