"""The log of a run, and each step's own lines for the step after it. Both are bounded."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from hfr_celery.config.settings import LogLevel
from hfr_celery.core.templating.secrecy import mask

MAX_LOG = 100 * 2**20  # characters, like the other limits here
MAX_STEP_LOG = 10 * 2**20
MAX_TRANSCRIPT = 8 * 2**20
ENTRY_WEIGHT = 100  # what keeping a text costs, on top of its length
_VITAL_RESERVE = 10 * 2**20  # what errors may add to a full log
_MAX_LEARNED_SECRETS = 256  # a loop can fetch a new token on every pass

# A terminal's control sequences: colours and cursor moves, titles and links, and the short ones.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])?")
_RANK = {level: rank for rank, level in enumerate(LogLevel)}


class Logbook:
    """Formats and masks lines, and hands them to `sink` one at a time."""

    def __init__(self, sink: Callable[[str], None], threshold: LogLevel, secrets: Iterable[str]) -> None:
        self._sink, self._threshold = sink, _RANK[threshold]
        self._given = self.secrets = frozenset(secrets)
        self._learned: deque[str] = deque(maxlen=_MAX_LEARNED_SECRETS)
        self._characters_left = MAX_LOG
        self._lock = threading.Lock()

    @property
    def is_full(self) -> bool:
        return self._characters_left < 0

    def hide(self, secrets: set[str]) -> None:
        if new := secrets - self.secrets:
            with self._lock:
                self._learned += new
                self.secrets = self._given.union(self._learned)

    def masked(self, text: str) -> str:
        """`text` as it may be shown: without secrets and colour codes."""
        plain = _ESCAPES.sub("", text) if "\x1b" in text else text
        # JSON and command lines can bring in halves of characters, which no file accepts.
        return mask(plain, self.secrets).encode(errors="replace").decode()

    def write(self, level: LogLevel, label: str, text: str, prefix: str = "", *, is_vital: bool = False) -> int:
        """Log each line of `text`, and return their size. A text that `is_vital` goes even into a full log."""
        floor = -_VITAL_RESERVE if is_vital else 0
        if _RANK[level] < self._threshold or self._characters_left < floor:
            return 0
        head = _head(level, label) + prefix
        most = MAX_STEP_LOG // len(head) + 1  # a text of empty lines grows fiftyfold
        lines = [head + line for line in self.masked(text).splitlines()[:most] or [""]]
        size = sum(map(len, lines))
        with self._lock:
            if self._characters_left < floor:
                return 0
            if not self.is_full and size > self._characters_left:
                notice = f"the log has reached {MAX_LOG >> 20} MB; from here on it has only failures"
                lines = [_head(LogLevel.WARNING, label) + notice, *(lines if is_vital else ())]
                self._characters_left = -1
            else:
                self._characters_left -= size
            for line in lines:
                self._sink(line)
        return size


class Transcript:
    """The latest of what a step has logged, without time or level. It is not masked, and never leaves the run."""

    def __init__(self) -> None:
        self._entries: deque[tuple[str, str]] = deque()  # the prefix of each line, and one or more lines
        self._size = 0
        self.complete = True

    def add(self, prefix: str, text: str) -> None:
        self._entries.append((prefix, text))
        self._size += len(text) + ENTRY_WEIGHT
        while self._size > MAX_TRANSCRIPT:
            self._size -= len(self._entries.popleft()[1]) + ENTRY_WEIGHT
            self.complete = False

    def absorb(self, label: str, child: "Transcript") -> None:
        self.complete &= child.complete
        for prefix, text in child._entries:
            self.add(f"{label}||{prefix}", text)

    def lines(self) -> Iterator[str]:
        for prefix, text in self._entries:
            for line in text.splitlines() or [""]:
                yield prefix + line


def _head(level: LogLevel, label: str) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {level:<8} {label}: "
