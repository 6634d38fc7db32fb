"""Decides whether a host is the one that it claims to be, before it is sent any login."""

from dataclasses import dataclass
from pathlib import Path

import asyncssh
from asyncssh.public_key import get_default_certificate_algs, get_default_public_key_algs

from hfr_celery.config.environment import user_path
from hfr_celery.config.logins import Login
from hfr_celery.core.model.host_keys import OfferedKey, Pins
from hfr_celery.core.model.lab import SSH_PORT
from hfr_celery.ssh import known_hosts
from hfr_celery.ssh.errors import SshError, SshProblem

_USERS_FILES = {"UserKnownHostsFile": ["~/.ssh/known_hosts"], "GlobalKnownHostsFile": ["/etc/ssh/ssh_known_hosts"]}


@dataclass(frozen=True)
class KeyStore:
    """Where the key that a host shows first is kept."""

    pins: Pins | None  # None where HFR has no Redis, as `hfr exec` may not
    file: Path  # takes the keys while there is no Redis; one found here is pinned in Redis when its host is next met


class KeyCheck(asyncssh.SSHClient):
    """One login's check: by the user's known_hosts where that knows the host, and else by the pinned key."""

    def __init__(self, login: Login, settings: asyncssh.SSHClientConnectionOptions, store: KeyStore) -> None:
        self._address, self._store = login.address, store
        self._own_name = known_hosts.entry_name(login.host, login.port or SSH_PORT)
        self._name = settings.host_key_alias or known_hosts.entry_name(settings.host, settings.port)
        files = [user_path(file) for option, usual in _USERS_FILES.items() for file in _listed(settings, option, usual)]
        self._known = known_hosts.look_up(files, self._name)
        # An entry without the port can vouch for a key, but not contradict one: port 22 may be another machine's.
        self._portless = known_hosts.look_up(files, settings.host_key_alias or settings.host)
        self._authorities = self._known.authorities + self._portless.authorities
        self.refusal: SshError | None = None
        self.was_greeted = False  # the key exchange is over, and the login has begun
        self.has_forced_command = False

    @property
    def known_hosts_option(self) -> tuple[list[asyncssh.SSHKey], ...]:
        """Has only the revoked keys. Given trusted ones, asyncssh would ask the host for no other kind of key."""
        return [], [], self._known.revoked + self._portless.revoked

    def algorithms(self, *, certificates: bool) -> list[str]:
        """The kinds of key to ask for. A certificate proves nothing unless an authority is known."""
        usual = get_default_public_key_algs()
        known = {algorithm for key in self._known.keys for algorithm in key.sig_algorithms}
        signed = get_default_certificate_algs() if certificates and self._authorities else []
        return [algorithm.decode() for algorithm in [*signed, *sorted(usual, key=lambda name: name not in known)]]

    def begin_auth(self, username: str) -> None:
        self.was_greeted = True

    def debug_msg_received(self, msg: str, lang: str, always_display: bool) -> None:
        """OpenSSH tells the options of the key that it has accepted. Before 7.7 it has the second wording."""
        self.has_forced_command |= "command" in msg.partition(" key options:")[2].split() or "Forced command" in msg

    def validate_host_ca_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        return key in self._authorities

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        offered = OfferedKey(self._address, key.get_fingerprint())
        if problem := self._problem_with(key):
            self.refusal = SshError(SshProblem.HOST_KEY, problem, offered)
            if self._store.pins:
                self._store.pins.note_refused(offered)
        return not problem

    def _problem_with(self, key: asyncssh.SSHKey) -> str | None:
        if key in self._known.keys + self._portless.keys:
            return None
        fingerprint, pins = key.get_fingerprint(), self._store.pins
        pin = pins.pinned(self._address) if pins else None
        if pin and pin.fingerprint == fingerprint and (pin.by_person or not self._known.keys):
            return None
        if self._known.keys:
            return f"its host key {fingerprint} contradicts the one for {self._name} in {self._known.files[0]}"
        if self._known.authorities and not pin:
            return f"its host key {fingerprint} has no valid certificate from the authority in {self._known.files[0]}"
        first = pin.fingerprint if pin else self._pin_first(key)
        return None if first == fingerprint else f"its host key has changed to {fingerprint}"

    def _pin_first(self, key: asyncssh.SSHKey) -> str:
        filed = known_hosts.look_up([self._store.file], self._own_name).keys
        first = (filed[0] if filed and key not in filed else key).get_fingerprint()
        if self._store.pins:
            return self._store.pins.pin_first(self._address, first)
        if not filed:
            known_hosts.add(self._store.file, self._own_name, key)
        return first


def _listed(settings: asyncssh.SSHClientConnectionOptions, option: str, usual: list[str]) -> list[str]:
    files = settings.config.get(option)
    return files if isinstance(files, list) else usual
