"""Runs a command over an SSH connection, with a supervisor beside it that ends all that the command starts.

OpenSSH does not end a command when its channel closes, and refuses to signal one for root. So a second channel runs
`supervisor.sh`. The connection stays open while the command has processes left, at most until the last step has ended.
"""

import asyncio
import shlex
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any, TypeVar

import asyncssh

from hfr_celery.config.logins import Login
from hfr_celery.config.settings import LogLevel
from hfr_celery.core.templating.expansion import Expanded
from hfr_celery.ssh.connecting import has_forced_command
from hfr_celery.steps.base import POLL_SECONDS
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import StoppedError
from hfr_celery.steps.output import CHUNK, LineBuffer
from hfr_celery.steps.shell import READ_SCRIPT, script
from hfr_celery.steps.ssh import logged_in
from hfr_celery.steps.supervisor import CommandSupervisor, Process, greeting

T = TypeVar("T")

GREETING_SECONDS = 30  # for a host to show that it has a shell


def run_remotely(context: Context, login: Login, command: Expanded, *, supervise: bool) -> int | None:
    """The command's exit code; None if the connection ended without one."""
    code: Future[int | None] = Future()

    def work() -> None:
        try:
            asyncio.run(_RemoteCommand(context, login, command, code).run(supervise))
        except Exception as error:
            if not code.done():
                code.set_exception(error)

    context.execution.in_background(work)
    return code.result()


class _RemoteCommand:
    def __init__(self, context: Context, login: Login, command: Expanded, code: Future[int | None]) -> None:
        self._context, self._login, self._code = context, login, code
        self._script = script(command)
        self._has_values = bool(command.values)

    async def run(self, supervise: bool) -> None:
        if supervise and await self._until_stopped(self._run_supervised()):
            return
        if supervise:
            self._context.execution.warn_once(
                self._context.label,
                "this host runs no /bin/sh beside a command, so HFR cannot be sure to end one there",
            )
        await self._until_stopped(self._run_alone(hide_values=not supervise))

    async def _until_stopped(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        try:
            while not task.done():
                if not self._code.done():
                    self._context.check_stop()
                elif self._context.execution.ended.is_set():
                    raise StoppedError
                await asyncio.wait([task], timeout=POLL_SECONDS)
        finally:
            task.cancel()
            await asyncio.wait([task])
        return task.result()

    async def _run_supervised(self) -> bool:
        """Returns False, with nothing of the command done, if the host gives no shell or only one channel."""
        async with logged_in(self._context.job, self._login) as connection:
            supervisor = CommandSupervisor(self._context.job.lease)
            try:
                async with asyncio.timeout(GREETING_SECONDS):
                    if await has_forced_command(connection):  # every channel would run it
                        return False
                    has_posix_login = await supervisor.start(connection)
                    request, given = self._request(supervisor.marker, has_posix_login)
                    process = await connection.create_process(request, encoding=None)
                    shell = await greeting(process, supervisor.marker)
            except (asyncssh.Error, EOFError, OSError):
                return False
            renewing = asyncio.create_task(supervisor.watch_over(shell))
            try:
                await asyncio.sleep(0)  # the supervisor has its orders before the command has its script
                code = await self._exchange(process, given)
                has_processes_left = await supervisor.command_ended()
                self._code.set_result(code)
                if has_processes_left:
                    await asyncio.wait([renewing])
            finally:
                await supervisor.stop()
                renewing.cancel()
        return True

    def _request(self, marker: str, has_posix_login: bool) -> tuple[str, str]:
        """What the login shell is asked to run, and the script that this reads."""
        request = f"echo {marker} $$; export HFR_STEP={marker}; {READ_SCRIPT}"
        if has_posix_login:
            return request, self._script
        # Values need a POSIX shell. A command without any is written for the login shell.
        given = self._script if self._has_values else f'exec "$SHELL" -c {shlex.quote(self._script)}'
        return f"exec /bin/sh -c '{request}'", given

    async def _run_alone(self, *, hide_values: bool) -> None:
        """A command goes as it is written, which a switch's own command line needs, unless it has something to hide."""
        has_secret = self._context.execution.logbook.masked(self._script) != self._script
        is_hidden = has_secret or (hide_values and self._has_values)
        async with logged_in(self._context.job, self._login) as connection:
            process = await connection.create_process(READ_SCRIPT if is_hidden else self._script, encoding=None)
            try:
                self._code.set_result(await self._exchange(process, self._script if is_hidden else ""))
            except asyncio.CancelledError:
                with suppress(OSError):
                    process.terminate()
                raise

    async def _exchange(self, process: Process, given: str) -> int | None:
        with suppress(BrokenPipeError):  # the command may have ended already
            process.stdin.write(given.encode(errors="replace"))
            process.stdin.write_eof()
        await asyncio.gather(
            _copy(process.stdout, lambda text: self._context.log(text, LogLevel.INFO)),
            _copy(process.stderr, lambda text: self._context.log(text, LogLevel.ERROR)),
        )
        await process.wait_closed()
        return process.returncode


async def _copy(stream: asyncssh.SSHReader[bytes], take: Callable[[str], None]) -> None:
    with closing(LineBuffer(take)) as lines:
        while data := await stream.read(CHUNK):
            lines.feed(data)
