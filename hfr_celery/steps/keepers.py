"""The worker's side of `keeper.py`: starts commands under keepers, and hears how they fare."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path

from hfr_celery.steps import keeper
from hfr_celery.steps.errors import AbortError
from hfr_celery.steps.lease import Lease
from hfr_celery.steps.output import CHUNK

_SLACK_SECONDS = 5.0  # for a keeper on a busy host


class Keepers:
    """The keeper program of one execution. It is started for the first command."""

    def __init__(self) -> None:
        self._program: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._lock = threading.Lock()

    def fork_keeper(self, stdin: int, stdout: int) -> Connection:
        ours, theirs = Pipe()
        with self._lock, theirs:
            self._program = self._program or _start_program()
            socket.send_fds(self._program[1], [b"."], [theirs.fileno(), stdin, stdout])
        return ours

    def close(self) -> None:
        if self._program:
            process, requests = self._program
            requests.close()
            process.wait()


def _start_program() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        # In a session of its own, it is not frozen or killed with the worker's group.
        command = [sys.executable, "-I", "-S", str(Path(keeper.__file__))]
        return subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True), ours


class KeptProgram:
    """One command, with all the processes that it starts."""

    def __init__(self, keepers: Keepers, lease: Lease) -> None:
        self._lease, self._lease_sent = lease, lease.until
        self.exit_code: int | None = None
        self.has_processes = True
        self.survivors: list[int] = []  # the processes that could not be ended
        (stdin, self._input), (self._output, stdout) = os.pipe(), os.pipe()
        try:
            self._keeper = keepers.fork_keeper(stdin, stdout)
        except OSError as error:
            os.close(self._input)
            os.close(self._output)
            raise AbortError(f"cannot start the program: {error}") from None
        finally:
            os.close(stdin)
            os.close(stdout)
        self._has_output = True

    def start(self, command: Sequence[str], folder: str, environment: Mapping[str, str], given: bytes) -> None:
        """The command must read all that it is `given` on its standard input before it writes much."""
        with suppress(BrokenPipeError), os.fdopen(self._input, "wb") as stdin:
            self._send((command, folder, environment, self._lease.grace, self._lease_sent))
            stdin.write(given)

    def read(self, seconds: float) -> bytes:
        """The output that arrives within `seconds`; it may be nothing. Renewals of the lease are passed on here."""
        if self._lease.until != self._lease_sent:
            self._lease_sent = self._lease.until
            self._send(self._lease_sent)
        ready = wait([*[self._keeper] * self.has_processes, *[self._output] * self._has_output], seconds)
        if self._keeper in ready:
            self._hear()
        data = os.read(self._output, CHUNK) if self._output in ready else b""
        self._has_output &= bool(data) or self._output not in ready
        return data

    def stop(self) -> None:
        """Returns when no process is left, or when the keeper has given up on those that are."""
        self._send(None)
        with suppress(AbortError):
            while self.has_processes and self._keeper.poll(self._lease.grace + keeper.KILLING_SECONDS + _SLACK_SECONDS):
                self._hear()
        self._keeper.close()
        os.close(self._output)

    def _send(self, message: object) -> None:
        with suppress(OSError):  # the keeper has ended, which `_hear` finds out
            self._keeper.send(message)

    def _hear(self) -> None:
        try:
            report, value = self._keeper.recv()
        except (EOFError, OSError):
            self.has_processes = False
            return
        if report == keeper.EXITED:
            self.exit_code = value
        elif report == keeper.LAPSED:
            self._lease.give_up()
        elif report == keeper.SURVIVORS:
            self.survivors = value
        else:
            raise AbortError(f"cannot start the program: {value}")
