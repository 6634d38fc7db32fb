"""Quiet windows: the times of the week that a node's machines are left to other people's jobs."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from hfr_celery.core.model.records import Record

LOOK_AHEAD = 50  # how far back in a queue a run that fits before the next window is looked for
_DAY = 24 * 60  # minutes
_HORIZON = 15 * 24 * 3600  # every gap recurs within this, even where a change of the clocks has shortened one


class QuietWindow(Record):
    days: tuple[int, ...]  # on which it begins; 0 is Monday
    start: int  # minutes after midnight
    end: int  # likewise; on the next day unless it is after `start`
    zone: str  # such as Europe/Bratislava

    def occurrences(self, since: float) -> Iterator[tuple[float, float]]:
        """The beginning and end of each that ends after `since`, without end."""
        today = datetime.fromtimestamp(since, ZoneInfo(self.zone)).replace(hour=0, minute=0, second=0, microsecond=0)
        minutes = (self.start, self.end if self.end > self.start else self.end + _DAY)
        for days in itertools.count(-1):
            if (midnight := today + timedelta(days)).weekday() in self.days:
                begins, ends = ((midnight + timedelta(minutes=minute)).timestamp() for minute in minutes)
                if ends > since:
                    yield begins, ends


def _in_order(windows: Sequence[QuietWindow], since: float) -> Iterator[tuple[float, float]]:
    return heapq.merge(*(window.occurrences(since) for window in windows))


def next_window(windows: Sequence[QuietWindow], now: float) -> tuple[float, float]:
    """The beginning and end of the one that is on, or else of the next."""
    return next(_in_order(windows, now))


def fits(seconds: float | None, window: tuple[float, float], now: float) -> bool:
    """A run may start now, before this window. One with no duration to go by keeps out of the window itself only."""
    return now < window[0] and now + (seconds or 0) <= window[0]


def earliest_start(windows: Sequence[QuietWindow], seconds: float | None, now: float) -> float | None:
    """When a run that takes so long may start; None if it is longer than every gap between the windows."""
    start = now
    for window in _in_order(windows, now):
        if fits(seconds, window, start):
            break
        if (start := max(start, window[1])) > now + _HORIZON:
            return None
    return start
