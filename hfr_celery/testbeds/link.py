"""The one kept SSH connection to a host, over which all of its machines are watched and reserved."""

import asyncio
import itertools
from collections.abc import Mapping
from contextlib import suppress

import asyncssh

from hfr_celery.config.logins import Login
from hfr_celery.core.model.host_keys import OfferedKey
from hfr_celery.core.placement.orders import Command, Remove, Reserve
from hfr_celery.ssh.connecting import LOGIN_TIME, Connector
from hfr_celery.ssh.errors import SshError, SshProblem, describe
from hfr_celery.testbeds import protocol
from hfr_celery.testbeds.observations import Observations

_SILENCE = 10  # the loop on the host speaks every 3 s
_SLOW_LOGIN = 10
_STEADY_AFTER = 30
_LONGEST_PAUSE, _LONGEST_PAUSE_AFTER_LOGIN = 4, 300


class SshLink:
    def __init__(self, login: Login, connector: Connector, observations: Observations, delay: float = 0) -> None:
        self._login, self._connector, self._observations = login, connector, observations
        self._numbers = itertools.count()  # by which the loop on the host knows locks and commands
        self._locks: dict[str, tuple[int, str]] = {}  # machine -> its lock's number and path
        self._raw_names: dict[str, dict[str, bytes]] = {}  # machine -> its files' names, which may not be text
        self._answers: dict[int, asyncio.Future[str | None]] = {}
        self._shell: asyncssh.SSHClientProcess[bytes] | None = None
        self._failure: SshError | None = None
        self._hurry = asyncio.Event()
        self._task = asyncio.create_task(self._keep_watching(delay))

    @property
    def offered_key(self) -> OfferedKey | None:
        return self._failure.offered_key if self._failure else None

    def watch(self, locks: Mapping[str, str]) -> None:
        """`locks` has the path of each machine's. Those that stay are never out of sight."""
        for machine in self._locks.keys() - locks.keys():
            self._raw_names.pop(machine, None)
            self._send(protocol.unwatch(self._locks.pop(machine)[0]))
        for machine in [machine for machine in locks if machine not in self._locks]:
            self._locks[machine] = (next(self._numbers), locks[machine])
            self._send(protocol.watch(*self._locks[machine]))
            if self._failure:
                self._observations.lost(machine, str(self._failure), self.offered_key)

    def close(self) -> None:
        self._locks.clear()
        self._task.cancel()

    def retry_now(self) -> None:
        self._hurry.set()

    async def carry_out(self, machine: str, command: Command, note: str) -> str | None:
        """What went wrong, if anything. The command is sent before anything is awaited."""
        if self._shell is None or machine not in self._raw_names:
            return None  # it has gone out of sight since the decision
        lock, names = self._locks[machine][1], self._raw_names[machine]
        if isinstance(command, Remove):
            if not set(command.files) <= names.keys():
                return None  # it has changed hands since the decision
            text = protocol.remove(lock, [names[file] for file in command.files])
        else:
            text = (protocol.reserve if isinstance(command, Reserve) else protocol.rewrite)(lock, command.file, note)
        self._send(protocol.run(number := next(self._numbers), text))
        self._answers[number] = asyncio.get_running_loop().create_future()
        try:
            return await asyncio.wait_for(self._answers[number], 2 * _SILENCE)
        except TimeoutError:
            return "the host did not answer"
        finally:
            del self._answers[number]

    def _send(self, line: bytes) -> None:
        if self._shell:
            with suppress(BrokenPipeError):  # the reader is about to notice
                self._shell.stdin.write(line)

    async def _keep_watching(self, delay: float) -> None:
        await asyncio.sleep(delay)
        loop, pause = asyncio.get_running_loop(), 0.25
        while True:
            began = loop.time()
            failure = await self._watch_until_lost()
            self._lose_sight(failure)
            if loop.time() - began > _STEADY_AFTER:
                pause = 0.25
            # A host that is down costs nothing to try, but failing logins load it and can lock the account.
            pause = min(
                2 * pause, _LONGEST_PAUSE_AFTER_LOGIN if failure.cause is SshProblem.LOGIN_FAILED else _LONGEST_PAUSE
            )
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), pause)
            self._hurry.clear()

    async def _watch_until_lost(self) -> SshError:
        # A slow login goes on, but a host that hangs must not pass for one that has yet to be tried.
        slow = SshError(SshProblem.UNREACHABLE, describe(TimeoutError()))
        notice = asyncio.get_running_loop().call_later(_SLOW_LOGIN, self._lose_sight, self._failure or slow)
        connection = None
        try:
            connection = await self._connector.connect(self._login)
            shell = await self._start_loop(connection)
            notice.cancel()
            self._shell, self._failure = shell, None
            for lock in self._locks.values():
                self._send(protocol.watch(*lock))
            while True:
                async with asyncio.timeout(_SILENCE):
                    self._take(await _next_message(shell))
        except SshError as error:
            return error
        except asyncio.IncompleteReadError:
            return SshError(SshProblem.LOGIN_FAILED, "the watching shell ended (it needs bash 4 or later)")
        except Exception as error:  # whatever one host does, it is only out of sight
            return SshError(SshProblem.LOGIN_FAILED, describe(error))
        finally:
            notice.cancel()
            self._shell = None
            self._raw_names.clear()
            for number in self._answers:
                self._take(protocol.Answer(number, None))  # what is still due is decided again when it is back
            if connection:
                connection.abort()

    async def _start_loop(self, connection: asyncssh.SSHClientConnection) -> asyncssh.SSHClientProcess[bytes]:
        async with asyncio.timeout(LOGIN_TIME):  # a login script can be slow
            shell = await connection.create_process(protocol.START, encoding=None, stderr=asyncssh.DEVNULL)
            shell.stdin.write(protocol.LOOP)
            await _next_message(shell)
        return shell

    def _take(self, message: protocol.LoopReport | protocol.Answer | protocol.Alive) -> None:
        if isinstance(message, protocol.Answer):
            if (answer := self._answers.get(message.command)) and not answer.done():
                answer.set_result(message.failure)
        elif isinstance(message, protocol.LoopReport):
            for machine in [machine for machine, (number, _) in self._locks.items() if number == message.lock]:
                names = {file.decode(errors="backslashreplace"): file for file in message.files or ()}
                self._raw_names[machine] = names
                self._observations.saw(machine, None if message.files is None else tuple(names))

    def _lose_sight(self, failure: SshError) -> None:
        self._failure = failure
        for machine in self._locks:
            self._observations.lost(machine, str(failure), failure.offered_key)


async def _next_message(
    shell: asyncssh.SSHClientProcess[bytes],
) -> protocol.LoopReport | protocol.Answer | protocol.Alive:
    while (message := protocol.parse(await shell.stdout.readuntil(protocol.RECORD_END))) is None:
        pass
    return message
