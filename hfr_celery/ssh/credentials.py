"""The password and keys to log in with."""

from typing import Any

import asyncssh

from hfr_celery.config.environment import user_path
from hfr_celery.config.logins import Login
from hfr_celery.ssh.errors import SshError, SshProblem

_USUAL_KEY_FILES = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
_HAS_PASSPHRASE = "has a passphrase; load it into an SSH agent, or use a key without one"


def credentials(login: Login, settings: asyncssh.SSHClientConnectionOptions) -> dict[str, Any]:
    """As asyncssh's options. A login that has its own uses no others, since a host allows only a few tries."""
    if _has_own(login):
        return {"password": login.password, "client_keys": _own_keys(login), "agent_path": None}
    # Like ssh, skip a file that cannot be read. One with a passphrase stays, as it may name a key of the agent's.
    files = [file for file in _identity_files(settings) if _can_be_read(file)]
    return {"client_keys": files, "ignore_encrypted": True} if files else {}


def why_refused(login: Login, settings: asyncssh.SSHClientConnectionOptions) -> str:
    refusal = f"Permission denied: it refuses the login of {settings.username}"
    if _has_own(login):
        return f"{refusal} with the given {'password' if login.password else 'key'}"
    files = _identity_files(settings) or [file for file in _USUAL_KEY_FILES if user_path(file).exists()]
    problems = [f"the key {file} {problem}" for file in files if (problem := _problem_with(file))]
    return "; ".join([f"{refusal} with your SSH agent and keys", *problems])


def _has_own(login: Login) -> bool:
    return bool(login.password or login.key_text or login.key_file)


def _own_keys(login: Login) -> list[asyncssh.SSHKeyPair] | None:
    source = login.key_text.encode() if login.key_text else login.key_file
    if not source:
        return None
    try:
        return _load(source)
    except ValueError as error:
        name = "its priv_key" if login.key_text else f"the key {login.key_file}"
        raise SshError(SshProblem.BAD_SETTINGS, f"{name} {error}") from None


def _identity_files(settings: asyncssh.SSHClientConnectionOptions) -> list[str]:
    files = settings.config.get("IdentityFile")
    return files if isinstance(files, list) else []


def _can_be_read(file: str) -> bool:
    try:
        asyncssh.load_keypairs([file], skip_public=file.endswith(".pub"), ignore_encrypted=True)
    except (OSError, ValueError):
        return False
    return True


def _problem_with(file: str) -> str | None:
    try:
        _load(file)
    except ValueError as error:
        return str(error)
    return None


def _load(source: str | bytes) -> list[asyncssh.SSHKeyPair]:
    """From a file's path, or a key's text. A ValueError says what is wrong with it."""
    try:
        keys = asyncssh.load_keypairs([source], ignore_encrypted=True)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    except ValueError:
        raise ValueError("is not a private key") from None
    if not keys:
        raise ValueError(_HAS_PASSPHRASE)
    return list(keys)
