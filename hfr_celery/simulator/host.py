"""A machine as the network sees it: an SSH server, and the ways in which it stops answering."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncssh

from hfr_celery.simulator.loop import LoopThread, on_loop
from hfr_celery.simulator.shell import run_command


class Host:
    """Every connection passes through a relay, which can stall or cut it without the SSH server's knowledge."""

    def __init__(self, loop: LoopThread, reservation_dir: Path, address: str, port: int, password: str) -> None:
        self.reservation_dir = reservation_dir
        self.address = address
        self.port = port
        self.username = "testuser"
        self.password = password
        self.host_key = _new_host_key()
        self.logins = 0
        self.commands: list[str] = []
        self._loop = loop
        self._down = False
        self._greeting = _open_gate()
        self._talking = _open_gate()
        self._relays: set[asyncio.Task[None]] = set()
        self._shells: set[asyncio.Task[int]] = set()

    @property
    def reachable(self) -> bool:
        return not self._down and self._greeting.is_set() and self._talking.is_set()

    @property
    def connections(self) -> int:
        """How many are open now."""
        return len(self._relays)

    @on_loop
    def hang(self) -> None:
        """Accept new connections and never greet them. Those already open go on working."""
        self._greeting.clear()

    @on_loop
    def go_quiet(self) -> None:
        """Pass no more bytes, and close nothing."""
        self._talking.clear()

    @on_loop
    def go_down(self) -> None:
        """Cut every connection, and each new one. The port stays bound, so that nobody else takes it meanwhile."""
        self._down = True
        self.drop_connections()

    @on_loop
    def come_up(self) -> None:
        """Recover from `hang`, `go_quiet` and `go_down`."""
        self._down = False
        self._greeting.set()
        self._talking.set()

    @on_loop
    def drop_connections(self) -> None:
        for relay in self._relays:
            relay.cancel()

    @on_loop
    def change_host_key(self) -> None:
        """As after a reinstall, which no connection survives."""
        self.host_key = _new_host_key()
        self.drop_connections()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        self.reservation_dir.parent.mkdir(parents=True, exist_ok=True)
        listener = await asyncio.start_server(self._accept, self.address, self.port)
        self.port = listener.sockets[0].getsockname()[1]
        try:
            yield
        finally:
            listener.close()
            self.go_down()
            while unfinished := self._relays | self._shells:
                await asyncio.wait(unfinished)

    def _update_record(self) -> None:
        """For a subclass that follows what commands do to the machine."""

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._down:
            writer.close()
            return
        relay = asyncio.create_task(self._relay(reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)
        relay.add_done_callback(lambda _: writer.close())

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        await self._greeting.wait()
        relay_end, server_end = socket.socketpair()
        from_server, to_server = await asyncio.open_connection(sock=relay_end)
        await asyncio.gather(
            self._forward(from_client, to_server), self._forward(from_server, to_client), self._log_in(server_end)
        )

    async def _forward(self, source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        try:
            while chunk := await source.read(2**16):
                await self._talking.wait()
                target.write(chunk)
                await target.drain()
        except OSError:
            pass  # the other direction ends when `target` is closed
        finally:
            target.close()

    async def _log_in(self, connection: socket.socket) -> None:
        with suppress(OSError, asyncssh.Error):  # a client may leave at any point, or lack the password
            await asyncssh.run_server(
                connection,
                server_factory=lambda: _PasswordLogin(self._admit),
                server_host_keys=[self.host_key],
                process_factory=self._serve_command,
                encoding=None,
                gss_host=None,
                allow_pty=False,
                agent_forwarding=False,
            )

    def _admit(self, username: str, password: str) -> bool:
        admitted = (username, password) == (self.username, self.password)
        self.logins += admitted
        return admitted

    async def _serve_command(self, channel: asyncssh.SSHServerProcess[bytes]) -> None:
        self.commands.append(channel.command or "")
        shell = asyncio.create_task(run_command(channel, self.reservation_dir, self._update_record))
        self._shells.add(shell)
        shell.add_done_callback(self._shells.discard)
        status = await shell
        self._update_record()
        channel.exit(status)


class _PasswordLogin(asyncssh.SSHServer):
    def __init__(self, admit: Callable[[str, str], bool]) -> None:
        self._admit = admit

    def password_auth_supported(self) -> bool:
        return True

    def validate_password(self, username: str, password: str) -> bool:
        return self._admit(username, password)


def _new_host_key() -> asyncssh.SSHKey:
    return asyncssh.generate_private_key("ssh-ed25519")


def _open_gate() -> asyncio.Event:
    gate = asyncio.Event()
    gate.set()
    return gate
