"""The one place where HFR opens SSH connections."""

import asyncio
from contextlib import nullcontext
from typing import Any
from urllib.parse import urlsplit

import asyncssh

from hfr_celery.config.logins import Login
from hfr_celery.ssh.credentials import credentials, why_refused
from hfr_celery.ssh.errors import SshError, SshProblem, describe
from hfr_celery.ssh.host_keys import KeyCheck, KeyStore

Connection = asyncssh.SSHClientConnection
_Settings = asyncssh.SSHClientConnectionOptions  # what ~/.ssh/config makes of a login

LOGIN_TIME = 60  # seconds, unless ConnectTimeout gives more
_CIPHERS = "^aes256-gcm@openssh.com"  # first, as asyncssh's ChaCha20 takes a fifth of a login's time
_KEEPALIVE = 10  # seconds between probes of a quiet connection
_PROXY_LOGINS_AT_ONCE = 8  # a ProxyCommand logs in to its jump host each time, and sshd's MaxStartups is 10
_JUMP_FAILURE_MEMORY = 2  # seconds in which all hosts behind a jump host share one failure


class Connector:
    """Opens connections on one event loop. All hosts behind a jump host share one connection to it."""

    def __init__(self, keys: KeyStore) -> None:
        self._keys = keys
        self._jumps: dict[str, asyncio.Task[Connection]] = {}
        self._proxy_logins = asyncio.Semaphore(_PROXY_LOGINS_AT_ONCE)

    async def connect(self, login: Login) -> Connection:
        """Raises SshError."""
        return await self._connect(login, None, ())

    def close(self) -> None:
        """Closes the connections to jump hosts, and with them those that pass through."""
        for task in self._jumps.values():
            if not task.cancel() and not task.cancelled() and not task.exception():
                task.result().abort()
        self._jumps.clear()

    async def _connect(self, login: Login, route: str | None, outer_routes: tuple[str, ...]) -> Connection:
        """A route lists jump hosts, as ProxyJump does. Without one, ~/.ssh/config decides."""
        settings, check, options = await asyncio.to_thread(self._prepare, login)
        route = route or (settings.tunnel if isinstance(settings.tunnel, str) else None)
        if route:
            options["tunnel"] = await self._jump_host(route, outer_routes)
        try:
            async with (
                self._proxy_logins if settings.proxy_command and not route else nullcontext(),
                asyncio.timeout(max(LOGIN_TIME, settings.connect_timeout or 0)),
            ):
                return await _log_in(login, settings, check, options)
        except (OSError, ValueError, asyncssh.Error) as error:
            raise _failure(error, login, settings, check) from None

    def _prepare(self, login: Login) -> tuple[_Settings, KeyCheck, dict[str, Any]]:
        """The part that reads files."""
        options: dict[str, Any] = {"port": login.port or (), "username": login.username or ()}
        options |= {"x509_trusted_certs": None}
        try:
            settings = _Settings(host=login.host, config=(), client_keys=None, **options)
        except (OSError, ValueError) as error:
            raise SshError(SshProblem.BAD_SETTINGS, f"~/.ssh/config cannot be used: {error}") from None
        check = KeyCheck(login, settings, self._keys)
        options |= credentials(login, settings) | {
            "known_hosts": check.known_hosts_option,
            "client_factory": lambda: check,
        }
        # Settings that are meant for a person's own sessions would change what HFR's commands do.
        options |= {"request_pty": False, "agent_forwarding": False, "x11_forwarding": False}
        options |= {"connect_timeout": None, "login_timeout": 0, "keepalive_interval": _KEEPALIVE}
        options |= {} if settings.config.get("Ciphers") else {"encryption_algs": _CIPHERS}
        return settings, check, options

    async def _jump_host(self, route: str, outer_routes: tuple[str, ...]) -> Connection:
        if route in outer_routes:
            raise SshError(SshProblem.BAD_SETTINGS, f"~/.ssh/config makes {route} its own jump host")
        task = self._jumps.get(route)
        if not task or (task.done() and not task.exception() and task.result().is_closed()):
            task = self._jumps[route] = asyncio.create_task(self._open_jump_host(route, outer_routes))
        return await asyncio.shield(task)

    async def _open_jump_host(self, route: str, outer_routes: tuple[str, ...]) -> Connection:
        earlier_hops, _, hop = route.rpartition(",")
        try:
            return await self._connect(_jump_login(hop), earlier_hops, (*outer_routes, route))
        except SshError as error:
            asyncio.get_running_loop().call_later(_JUMP_FAILURE_MEMORY, self._jumps.pop, route, None)
            raise SshError(error.cause, f"its jump host {hop} cannot be used: {error}", error.offered_key) from None


async def has_forced_command(connection: Connection) -> bool:
    """Whether the server has said that it runs a command of its own for this key, whatever it is asked."""
    await connection._make_global_request(b"keepalive@openssh.com")  # it says so before it answers anything
    check = connection.get_owner()
    return isinstance(check, KeyCheck) and check.has_forced_command


def _jump_login(hop: str) -> Login:
    """From `[user@]host[:port]`."""
    username, _, address = hop.strip().removeprefix("ssh://").rpartition("@")
    try:
        port = urlsplit(f"//{address}").port
    except ValueError:
        raise SshError(SshProblem.BAD_SETTINGS, "its address is malformed") from None
    return Login((address.rpartition(":")[0] if port else address).strip("[]"), port, username or None)


async def _log_in(login: Login, settings: _Settings, check: KeyCheck, options: dict[str, Any]) -> Connection:
    algorithms = () if settings.config.get("HostKeyAlgorithms") else check.algorithms(certificates=True)
    try:
        return await asyncssh.connect(login.host, server_host_key_algs=algorithms, **options)
    except asyncssh.HostKeyNotVerifiable:
        if check.refusal:
            raise
    # Its certificate is not valid. Like ssh, judge the host by its plain key instead.
    return await asyncssh.connect(login.host, server_host_key_algs=check.algorithms(certificates=False), **options)


def _failure(error: Exception, login: Login, settings: _Settings, check: KeyCheck) -> SshError:
    match error:
        case asyncssh.HostKeyNotVerifiable():
            return check.refusal or SshError(SshProblem.HOST_KEY, f"its host key cannot be accepted: {error}")
        case asyncssh.PermissionDenied():
            return SshError(SshProblem.LOGIN_FAILED, why_refused(login, settings))
        case asyncssh.ChannelOpenError():
            return SshError(SshProblem.UNREACHABLE, f"its jump host cannot reach it: {error.reason}")
        case ValueError():
            return SshError(SshProblem.BAD_SETTINGS, f"its SSH settings cannot be used: {error}")
        case _ if check.was_greeted:
            return SshError(SshProblem.LOGIN_FAILED, f"{describe(error)} during the login")
        case asyncssh.ConnectionLost() | ConnectionResetError() | BrokenPipeError():
            return SshError(SshProblem.TURNED_AWAY, describe(error))
    return SshError(SshProblem.UNREACHABLE, describe(error))
