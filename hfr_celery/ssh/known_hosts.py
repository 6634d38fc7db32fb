"""What files in OpenSSH's known_hosts format say about a host."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import asyncssh

from hfr_celery.core.model.lab import SSH_PORT


@dataclass
class KnownHost:
    keys: list[asyncssh.SSHKey] = field(default_factory=list)
    authorities: list[asyncssh.SSHKey] = field(default_factory=list)  # that sign host certificates
    revoked: list[asyncssh.SSHKey] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # those with a key or an authority for it


def entry_name(host: str, port: int) -> str:
    """As a known_hosts file spells the address."""
    return host if port == SSH_PORT else f"[{host}]:{port}"


def look_up(files: Iterable[Path], name: str) -> KnownHost:
    found = KnownHost()
    for file in files:
        with suppress(OSError):
            status = file.stat()
            keys, authorities, revoked, *_ = _read(file, status.st_mtime_ns, status.st_size).match(name, "", None)
            found.keys += keys
            found.authorities += authorities
            found.revoked += revoked
            found.files += [file] if keys or authorities else []
    return found


def add(file: Path, name: str, key: asyncssh.SSHKey) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab") as entries:
        entries.write(name.encode() + b" " + key.export_public_key())


@functools.lru_cache(maxsize=8)
def _read(file: Path, *version: int) -> asyncssh.SSHKnownHosts:
    entries = asyncssh.SSHKnownHosts()
    for line in file.read_text(errors="replace").splitlines():
        with suppress(ValueError):  # OpenSSH skips a malformed line too
            entries.load(line)
    return entries
