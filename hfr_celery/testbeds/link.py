"""The one kept SSH connection to a machine."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import asyncssh

from hfr_celery.config.topology import Login
from hfr_celery.testbeds import protocol

_LOGIN_TIME = 10
_SILENCE = 10  # the loop on the machine speaks every 3 s
_COMMAND_TIME = 10
_STEADY_AFTER = 30
_LONGEST_PAUSE, _LONGEST_PAUSE_AFTER_LOGIN = 4, 300


class Listener(Protocol):
    def saw(self, machine: str, files: tuple[str, ...] | None) -> None: ...
    def lost(self, machine: str, problem: str, offered_key: str) -> None: ...
    def accepts_key(self, machine: str, fingerprint: str) -> bool: ...


class Link:
    def __init__(self, machine: str, login: Login, listener: Listener, delay: float = 0) -> None:
        self.login = login
        self._machine, self._listener = machine, listener
        self._connection: asyncssh.SSHClientConnection | None = None
        self._raw_names: dict[str, bytes] = {}
        self._refused_key = ""
        self._tried_login = False
        self._hurry = asyncio.Event()
        self._task = asyncio.create_task(self._keep_watching(delay))

    def close(self) -> None:
        self._task.cancel()

    def retry_now(self) -> None:
        self._hurry.set()

    async def reserve(self, file: str) -> str | None:
        return await self._run(protocol.reserve(file))

    async def remove(self, files: Sequence[str]) -> str | None:
        if not set(files) <= self._raw_names.keys():
            return None  # it has changed hands since the decision
        return await self._run(protocol.remove([self._raw_names[file] for file in files]))

    async def _run(self, command: bytes) -> str | None:
        """What went wrong, if anything."""
        if self._connection is None:
            return "not connected"
        try:
            async with asyncio.timeout(_COMMAND_TIME):
                result = await self._connection.run(command, input="", errors="replace")
        except (OSError, asyncssh.Error) as error:
            return _describe(error)
        return None if result.exit_status == 0 else str(result.stderr or "").strip()[:300] or "the command failed"

    async def _keep_watching(self, delay: float) -> None:
        await asyncio.sleep(delay)
        pause = 0.25
        while True:
            began = asyncio.get_running_loop().time()
            self._refused_key, self._tried_login = "", False
            try:
                await self._watch()
            except Exception as error:  # whatever one host does, it is only unreachable
                self._listener.lost(self._machine, _describe(error), self._refused_key)
            if asyncio.get_running_loop().time() - began > _STEADY_AFTER:
                pause = 0.25
            # A host that is down costs nothing to try, but failing logins load it and can lock the account.
            pause = min(2 * pause, _LONGEST_PAUSE_AFTER_LOGIN if self._tried_login else _LONGEST_PAUSE)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), pause)
            self._hurry.clear()

    async def _watch(self) -> None:
        async with asyncio.timeout(_LOGIN_TIME):
            connection = await asyncssh.connect(self.login.host, self.login.port, **self._options())
        try:
            async with asyncio.timeout(_LOGIN_TIME):
                shell = await connection.create_process(protocol.WATCH, encoding=None, stderr=asyncssh.DEVNULL)
            self._connection = connection
            while True:
                async with asyncio.timeout(_SILENCE):
                    while not protocol.is_report(record := await shell.stdout.readuntil(protocol.RECORD_END)):
                        pass
                files = protocol.files_in(record)
                self._raw_names = {file.decode(errors="backslashreplace"): file for file in files or ()}
                self._listener.saw(self._machine, None if files is None else tuple(self._raw_names))
        finally:
            self._connection = None
            connection.abort()

    def _options(self) -> dict[str, Any]:
        login = self.login
        # Empty lists, unlike None, make asyncssh ask the client about the host's key.
        options: dict[str, Any] = {"known_hosts": ([], [], []), "client_factory": lambda: _KeyCheck(self)}
        options |= {"username": login.username, "x509_trusted_certs": None}
        if login.password or login.priv_key:
            keys = [asyncssh.import_private_key(login.priv_key.get_secret_value())] if login.priv_key else None
            password = login.password.get_secret_value() if login.password else None
            options |= {"password": password, "client_keys": keys, "agent_path": None}
        return options

    def check_key(self, fingerprint: str) -> bool:
        self._tried_login = self._listener.accepts_key(self._machine, fingerprint)
        self._refused_key = "" if self._tried_login else fingerprint
        return self._tried_login


class _KeyCheck(asyncssh.SSHClient):
    def __init__(self, link: Link) -> None:
        self._link = link

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        return self._link.check_key(key.get_fingerprint())


def _describe(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "it does not answer"
        case asyncssh.HostKeyNotVerifiable():
            return "its host key has changed"
        case asyncssh.PermissionDenied():
            return "it refuses the login in its topology file"
        case asyncssh.KeyImportError():
            return f"its priv_key cannot be used: {error}"
        case asyncio.IncompleteReadError():
            return "the watching shell ended (it needs bash 4 or later)"
        case ConnectionRefusedError():
            return "it refuses connections"
        case OSError(strerror=str(text)):
            return text
    return str(error) or type(error).__name__
