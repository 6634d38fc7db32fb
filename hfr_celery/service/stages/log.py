"""A stage's log: whole in a file, with its last lines and its failed steps at hand for Redis."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from hfr_celery.core.model.steps import FailedStep

_LINES_KEPT, _LINE_LENGTH = 200, 500
_FIRST_FAILURES, _LAST_FAILURES = 5, 5  # a loop can fail on every pass, and the first failure often causes the rest


class StageLog:
    def __init__(self, path: Path, save: Callable[[Sequence[str], Sequence[FailedStep]], None]) -> None:
        """`save` puts the last lines and the failures into Redis."""
        self.path, self._save = path, save
        self._tail: deque[str] = deque(maxlen=_LINES_KEPT)
        self._failures: list[FailedStep] = []
        self._changes = self._shared_changes = 0
        self._lock, self._sharing = threading.Lock(), threading.Lock()
        self._file: TextIO | None = None

    def add(self, line: str) -> None:
        with self._lock:
            self._tail.append(line[:_LINE_LENGTH].encode(errors="replace").decode())
            self._changes += 1
            with suppress(OSError):  # a full disk must not end an experiment
                if self._file is None:
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    self._file = self.path.open("a", buffering=1, encoding="utf-8", errors="replace")
                self._file.write(f"{line}\n")

    def add_failure(self, failure: FailedStep) -> None:
        with self._lock:
            self._failures.append(failure)
            del self._failures[_FIRST_FAILURES:-_LAST_FAILURES]
            self._changes += 1

    def share(self) -> None:
        """Save the last lines and the failures, if they have changed."""
        with self._sharing:
            with self._lock:
                changes, lines, failures = self._changes, list(self._tail), list(self._failures)
            if changes > self._shared_changes:
                self._save(lines, failures)
                self._shared_changes = changes

    def close(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()
