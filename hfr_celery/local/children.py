"""One supervised process: started, logged, and started again when it dies."""

import logging
import os
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

from hfr_celery.processes import ProcessGroup

LOG_BYTES, OLD_LOGS = 5 * 2**20, 2
_STEADY_AFTER, _LONGEST_PAUSE = 10, 10


class _QuietLog(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """On a full disk lines are dropped, since the child must not be kept waiting."""


class Child:
    def __init__(
        self, command: Sequence[str], log_path: Path, variables: Mapping[str, str], pass_fds: Sequence[int] = ()
    ) -> None:
        self.log_path = log_path
        self._command, self._variables, self._pass_fds = command, variables, pass_fds
        log_path.parent.mkdir(parents=True, exist_ok=True)
        self._log = _QuietLog(log_path, maxBytes=LOG_BYTES, backupCount=OLD_LOGS, encoding="utf-8", delay=True)
        self._group: ProcessGroup | None = None
        self._started_at = self._start_at = self._pause = 0.0

    def tend(self) -> int | None:
        """Start it if that is due. Returns its exit code if it has just been found dead."""
        now = time.monotonic()
        if self._group is None:
            if now >= self._start_at:
                self._start()
        elif not self._group.alive:
            group, self._group = self._group, None
            group.reap()
            self._pause = 0.1 if now - self._started_at > _STEADY_AFTER else min(2 * self._pause + 0.1, _LONGEST_PAUSE)
            self._start_at = now + self._pause
            return group.process.returncode
        return None

    def terminate(self) -> None:
        if self._group:
            self._group.terminate()

    def reap(self, grace: float) -> None:
        if self._group:
            self._group.reap(grace)
        self._group = None

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._group = ProcessGroup(
            self._command,
            env={**os.environ, **self._variables},
            pass_fds=self._pass_fds,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        threading.Thread(target=self._copy_output, args=[self._group.process.stdout], daemon=True).start()

    def _copy_output(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                self._log.handle(logging.makeLogRecord({"msg": line.decode(errors="replace").rstrip()}))
