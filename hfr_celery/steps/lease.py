"""For how long an execution may still act."""

import math
import threading
import time

GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL


class Lease:
    """Times are this host's monotonic clock, which all its processes share. A lease that has lapsed stays so."""

    def __init__(self, until: float = math.inf, grace: float = GRACE_SECONDS) -> None:
        self.until = until
        self.grace = min(grace, GRACE_SECONDS)  # how long commands get to end by themselves
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float:
        with self._lock:
            return self.until - time.monotonic()

    @property
    def has_lapsed(self) -> bool:
        return self.seconds_left <= 0

    def extend(self, until: float) -> None:
        with self._lock:
            if time.monotonic() < self.until:
                self.until = until

    def give_up(self) -> None:
        with self._lock:
            self.until = min(self.until, time.monotonic())
