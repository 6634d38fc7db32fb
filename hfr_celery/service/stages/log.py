"""A stage's log: whole in a file, and its last lines at hand for Redis."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

_LINES_KEPT, _LINE_LENGTH = 200, 500


class StageLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._tail: deque[str] = deque(maxlen=_LINES_KEPT)
        self._added = self._shared = 0
        self._lock = threading.Lock()
        self._file: TextIO | None = None

    def add(self, line: str) -> None:
        with self._lock:
            self._tail.append(line[:_LINE_LENGTH].encode(errors="replace").decode())
            self._added += 1
            with suppress(OSError):  # a full disk must not end an experiment
                if self._file is None:
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    self._file = self.path.open("a", buffering=1, encoding="utf-8", errors="replace")
                self._file.write(f"{line}\n")

    @contextmanager
    def news(self) -> Iterator[list[str]]:
        """The last lines, or none if they were all given before."""
        with self._lock:
            added, lines = self._added, list(self._tail)
        yield lines if added > self._shared else []
        self._shared = added

    def close(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()
