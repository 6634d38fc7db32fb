"""The worker's side of `supervisor.sh`, which ends a command's processes on another host."""

import asyncio
import math
import secrets
from contextlib import suppress
from importlib.resources import files
from pathlib import PurePosixPath

import asyncssh

from hfr_celery.steps.base import POLL_SECONDS
from hfr_celery.steps.lease import Lease

Process = asyncssh.SSHClientProcess[bytes]

_ANSWER_SECONDS = 10
_POSIX_SHELLS = frozenset({"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"})
_SUPERVISOR = files(__package__).joinpath("supervisor.sh").read_bytes()


class CommandSupervisor:
    _process: Process

    def __init__(self, lease: Lease) -> None:
        self.marker, self._lease = f"hfr-{secrets.token_hex(8)}", lease
        self._answered = asyncio.Event()
        self._has_processes_left = False

    async def start(self, connection: asyncssh.SSHClientConnection) -> bool:
        """Returns whether the login shell is a POSIX one. A host gets the script only once it has shown its shell."""
        request = f"""/bin/sh -c 'echo {self.marker} "$0"; exec /bin/sh' "$0" """
        self._process = await connection.create_process(request, encoding=None, stderr=asyncssh.DEVNULL)
        login_shell = await greeting(self._process, self.marker)
        self._process.stdin.write(_SUPERVISOR)
        self._order(f"supervise {self.marker} {math.ceil(self._lease.grace * 10)}")
        await greeting(self._process, "ready")
        return PurePosixPath(login_shell).name.lstrip("-") in _POSIX_SHELLS

    async def watch_over(self, shell: str) -> None:
        """Passes on each renewal of the lease and takes the answers, until the supervisor is gone."""
        self._order(f"command {int(shell)}")
        listening, until = asyncio.create_task(self._listen()), math.inf
        while not listening.done():
            if self._lease.until != until:
                until = self._lease.until
                self._order(f"lease {max(0, math.floor(self._lease.seconds_left))}")
            await asyncio.wait([listening], timeout=POLL_SECONDS)

    async def command_ended(self) -> bool:
        """Returns whether the command may have left processes. A host that it has shut down gives no answer."""
        self._order("ended")
        with suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), _ANSWER_SECONDS)
        return self._has_processes_left or not self._answered.is_set()

    async def stop(self) -> None:
        with suppress(OSError, asyncssh.Error):
            self._process.stdin.write_eof()
            await asyncio.wait_for(self._process.wait_closed(), self._lease.grace + _ANSWER_SECONDS)

    def _order(self, line: str) -> None:
        with suppress(OSError):  # the connection is lost, which the command's own channel tells
            self._process.stdin.write(f"{line}\n".encode())

    async def _listen(self) -> None:
        with suppress(OSError, asyncssh.Error):
            async for line in self._process.stdout:
                if line == b"lapsed\n":
                    self._lease.give_up()
                elif line == b"left\n":
                    self._has_processes_left = True
                    self._answered.set()
        self._answered.set()


async def greeting(process: Process, word: str) -> str:
    """What follows `word` in the first line that has it. A login script may have printed something before it."""
    async for line in process.stdout:
        text = line.decode(errors="replace").strip()
        if word in text and "echo" not in text:  # a command line that knows no such command may repeat it
            return text.partition(word)[2].strip()
    raise EOFError
