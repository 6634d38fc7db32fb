"""Reading HFR's clock from Redis, and correcting it for all workers when Redis's own has been set."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from redis import ResponseError

from hfr_celery.core.model.clock import ClockReading, Correction, correction_to, needed_correction
from hfr_celery.store import keys
from hfr_celery.store.codec import DAY, Client, decode_optional, encode, seconds

log = logging.getLogger(__name__)

# Linux's plain monotonic clock stops while the host sleeps, which would look like a step of Redis's.
_OWN_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")  # all processes that find the same one share that clock
_WITNESS_INTERVAL, _WITNESS_KEPT = 600, 35 * DAY


def stream_id(redis: Client, moment: float) -> int:
    """Redis numbers a stream's entries by its own clock. Those made after `moment` have at least this id."""
    correction = decode_optional(redis.get(keys.CLOCK), Correction) or Correction()
    return max(0, int((moment - correction.most_ahead) * 1000))


class Clock:
    def __init__(self, redis: Client) -> None:
        self._redis = redis
        self._last: ClockReading | None = None
        self._correcting = threading.Lock()
        self._witness = _Witness(redis)

    def now(self) -> float:
        return self.read_with(self._redis.pipeline(transaction=False))[0]

    def read_with(self, pipe: Client) -> tuple[float, list[Any]]:
        """The time, and the replies to the commands that wait in `pipe`, in one round trip."""
        earlier = self._earlier()
        reading, replies = self._read(pipe)
        if (earlier and earlier.correction != reading.correction) or needed_correction(earlier, reading):
            return self._correct().now, replies
        self._accept(reading)
        return reading.now, replies

    def offset(self) -> float:
        """How far HFR's clock is ahead of Redis's."""
        reading = self._correct()
        return reading.correction.offset_at(reading.redis_time)

    def set_back(self, true_time: float) -> None:
        """For one who knows from elsewhere that Redis's clock has been set forward."""
        reading = self._correct()
        if correction := correction_to(true_time, reading):
            self._publish(reading, correction)

    def _earlier(self) -> ClockReading | None:
        return self._last or self._witness.recall()

    def _accept(self, reading: ClockReading) -> None:
        self._last = reading
        self._witness.keep(reading)

    def _read(self, pipe: Client) -> tuple[ClockReading, list[Any]]:
        asked_at = time.clock_gettime(_OWN_CLOCK)
        *replies, (stored, *reached), now = pipe.mget(keys.CLOCK, keys.TICKED_AT, keys.WATCHED_AT).time().execute()
        correction = decode_optional(stored, Correction) or Correction()
        latest = max(float(moment or 0) for moment in reached)
        return ClockReading(seconds(now), correction, latest, asked_at, time.clock_gettime(_OWN_CLOCK)), replies

    def _correct(self) -> ClockReading:
        with self._correcting:
            while True:
                earlier, (reading, _) = self._earlier(), self._read(self._redis.pipeline(transaction=False))
                if not (correction := needed_correction(earlier, reading)):
                    self._accept(reading)
                    return reading
                self._publish(reading, correction)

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


class _Witness:
    """A reading that outlasts its process, so that the next one on this host notices a step while HFR was stopped."""

    def __init__(self, redis: Client) -> None:
        self._redis, self._key = redis, ""
        self._kept: ClockReading | None = None
        with suppress(OSError):
            self._key = keys.clock_witness(_BOOT_ID.read_text().strip())

    def recall(self) -> ClockReading | None:
        self._kept = decode_optional(self._redis.get(self._key), ClockReading) if self._key else None
        return self._kept

    def keep(self, reading: ClockReading) -> None:
        kept = self._kept
        if kept and kept.correction == reading.correction and abs(reading.now - kept.now) < _WITNESS_INTERVAL:
            return
        if self._key:
            self._kept = reading
            with suppress(ResponseError):  # a Redis with a full disk can still be read
                self._redis.set(self._key, encode(reading), ex=_WITNESS_KEPT)
