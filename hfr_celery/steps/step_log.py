"""One step's share of the log. However much the step logs, its last lines are kept."""

from collections import deque
from itertools import islice
from typing import NamedTuple

from hfr_celery.config.settings import LogLevel
from hfr_celery.steps.logbook import MAX_STEP_LOG, Logbook

LAST_LINES, LAST_LINE_LENGTH = 30, 500  # of what is shown with a failed step
_WITHHELD_LINES = 200  # how many lines are written after a part that was left out
_RECENT_CHARACTERS = 2**17


class _Entry(NamedTuple):
    level: LogLevel
    prefix: str
    text: str  # one or more lines
    is_withheld: bool = False  # it came after the limit, and is not in the log


class StepLog:
    def __init__(self, logbook: Logbook, label: str) -> None:
        self._logbook, self._label = logbook, label
        self._characters_left = MAX_STEP_LOG
        self._recent: deque[_Entry] = deque()
        self._recent_size = 0

    def write_output(self, level: LogLevel, text: str, prefix: str) -> None:
        if self._characters_left >= 0:
            self._characters_left -= self._logbook.write(level, self._label, text, prefix)
            self._remember(_Entry(level, prefix, text, is_withheld=self._logbook.is_full))
            if self._characters_left < 0:
                notice = f"this step has logged {MAX_STEP_LOG >> 20} MB; the rest is left out, but for its last lines"
                self._logbook.write(LogLevel.WARNING, self._label, notice)
        else:
            self._remember(_Entry(level, prefix, text, is_withheld=True))

    def write_remark(self, level: LogLevel, text: str) -> None:
        """A remark does not count toward the step's share, and an error is written even into a full log."""
        self._logbook.write(level, self._label, text, is_vital=level is LogLevel.ERROR)
        self._remember(_Entry(level, "", text))

    def write_withheld(self, *, has_failed: bool) -> None:
        """Write the end of the output that came after a limit."""
        withheld = [entry for entry in self._recent if entry.is_withheld]
        for level, prefix, line, _ in self._last(withheld, _WITHHELD_LINES) if withheld else ():
            self._logbook.write(level, self._label, line, prefix, is_vital=has_failed)

    def last_lines(self) -> list[str]:
        return [(line.prefix + line.text)[:LAST_LINE_LENGTH] for line in self._last(list(self._recent), LAST_LINES)]

    def _remember(self, entry: _Entry) -> None:
        recent = self._recent
        recent.append(entry)
        self._recent_size += len(entry.text)
        while len(recent) > _WITHHELD_LINES or (len(recent) > LAST_LINES and self._recent_size > _RECENT_CHARACTERS):
            self._recent_size -= len(recent.popleft().text)

    def _last(self, entries: list[_Entry], count: int) -> list[_Entry]:
        """The last `count` lines of `entries`, masked, as one entry each."""
        backwards = (
            entry._replace(text=line)
            for entry in reversed(entries)
            for line in reversed(self._logbook.masked(entry.text).splitlines())
        )
        return list(islice(backwards, count))[::-1]
