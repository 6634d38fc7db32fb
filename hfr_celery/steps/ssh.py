"""Runs a command on another host for a step."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import asyncssh

from hfr_celery.config.settings import LogLevel
from hfr_celery.steps.base import POLL_SECONDS, AbortError, SoftError
from hfr_celery.steps.context import Context
from hfr_celery.steps.output import CHUNK, LineBuffer

CONNECT_SECONDS = 30
KEEPALIVE_SECONDS = 30


@dataclass(frozen=True)
class SshTarget:
    host: str
    port: int
    username: str
    key_file: str

    @property
    def address(self) -> str:
        """As a known_hosts file spells it."""
        return self.host if self.port == 22 else f"[{self.host}]:{self.port}"


def run_remotely(context: Context, login: SshTarget, command: str) -> int | None:
    """The command's exit code; None if the connection ended without one."""
    try:
        key = asyncssh.read_private_key(login.key_file)
    except (OSError, ValueError) as error:
        raise AbortError(f"'Certificate' is not a usable private key: {error}") from None
    try:
        return asyncio.run(_until_stopped(context, login, key, command))
    except asyncssh.HostKeyNotVerifiable:
        raise SoftError(
            f"the host key of {login.address} has changed. If that is expected, forget the old one with: "
            f"ssh-keygen -f {context.job.known_hosts} -R '{login.address}'"
        ) from None
    except (OSError, asyncssh.Error) as error:
        raise SoftError(f"SSH to {login.username}@{login.address} failed: {str(error) or 'timed out'}") from None


async def _until_stopped(context: Context, login: SshTarget, key: asyncssh.SSHKey, command: str) -> int | None:
    session = asyncio.create_task(_session(context, login, key, command))
    try:
        while not session.done():
            context.check_stop()
            await asyncio.wait([session], timeout=POLL_SECONDS)
    finally:
        session.cancel()
        await asyncio.wait([session])
    return session.result()


async def _session(context: Context, login: SshTarget, key: asyncssh.SSHKey, command: str) -> int | None:
    pins = _Pins(context.job.known_hosts, login.address)
    async with asyncssh.connect(
        login.host,
        login.port,
        username=login.username,
        client_keys=[key],
        client_factory=lambda: pins,
        known_hosts=(pins.keys(), [], []),
        config=None,
        agent_path=None,
        connect_timeout=CONNECT_SECONDS,
        keepalive_interval=KEEPALIVE_SECONDS,
    ) as connection:
        process = await connection.create_process(command, stdin=asyncssh.DEVNULL, encoding=None)
        try:
            await asyncio.gather(
                _copy(process.stdout, lambda text: context.log(text, LogLevel.INFO)),
                _copy(process.stderr, lambda text: context.log(text, LogLevel.ERROR)),
            )
            await process.wait_closed()
        except asyncio.CancelledError:
            with suppress(OSError):
                process.terminate()  # a closed connection alone would leave it running
            raise
        return process.returncode


async def _copy(stream: asyncssh.SSHReader[bytes], take: Callable[[str], None]) -> None:
    with closing(LineBuffer(take)) as lines:
        while data := await stream.read(CHUNK):
            lines.feed(data)


class _Pins(asyncssh.SSHClient):
    """Trusts the first key that a host shows, and no other after that."""

    def __init__(self, file: Path, address: str) -> None:
        self._file, self._address = file, address

    def keys(self) -> list[asyncssh.SSHKey]:
        if not self._file.exists():
            return []
        # Given the port apart, asyncssh would fall back on the keys of port 22, which may be another machine's.
        pinned = asyncssh.read_known_hosts(str(self._file)).match(self._address, "", None)
        return list(pinned[0])

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        if pinned := self.keys():  # read again: a parallel step may have been first
            return key in pinned
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._file.open("ab") as file:
            file.write(self._address.encode() + b" " + key.export_public_key())
        return True
