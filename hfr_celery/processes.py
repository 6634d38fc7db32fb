"""Child processes that cannot outlive their parent, however it dies."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any

# The guard leads the group, and kills it when its input closes: that is, when the parent is gone.
_GUARD = "trap '' TERM INT HUP; echo; read _; kill -s KILL 0"


class ProcessGroup:
    """A command and everything that it starts. Keyword arguments go to `subprocess.Popen`."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        try:
            assert self._guard.stdout
            self._guard.stdout.readline()  # from here on, it survives a SIGTERM to the group
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, process_group=self._guard.pid, **options
            )
        except BaseException:
            self._guard.communicate()
            raise

    @property
    def alive(self) -> bool:
        return self.process.poll() is None and self._guard.poll() is None

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def stop(self, grace: float) -> None:
        """Ask the group to end, and kill what is left when the command has ended or `grace` seconds have passed."""
        self.terminate()
        self.reap(grace)

    def reap(self, grace: float = 0) -> None:
        """Give the command `grace` seconds to end by itself, then kill the group."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        self._signal(signal.SIGKILL)
        self.process.kill()  # in case it has left the group
        self.process.wait()
        self._guard.wait()
        for pipe in filter(None, (self._guard.stdin, self._guard.stdout)):
            pipe.close()

    def _signal(self, number: int) -> None:
        # Once both are reaped, the group's id may belong to somebody else.
        if self._guard.returncode is None or self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, number)
