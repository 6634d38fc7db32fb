"""Settings that come from environment variables."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from hfr_celery.errors import InputError

DEFAULT_CONFIG = "app_conf.yaml"
_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
_LONGEST_SOCKET_PATH = 100


def _variable(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def user_path(written: str | Path) -> Path:
    """No shell expands a `~` that is written in a file."""
    return Path(os.path.expanduser(written))  # noqa: PTH111  (pathlib's raises for an unknown user)


def secret(name: str) -> str:
    """The content of the file that `<name>_FILE` names, read anew each time; else the variable `name`."""
    if not (path := _variable(f"{name}_FILE")):
        return _variable(name)
    try:
        return user_path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"{name}_FILE: cannot read {path}: {cause}") from None


def socket_url(path: Path) -> str:
    return f"unix://{quote(str(path))}"


@dataclass(frozen=True)
class Environment:
    config_path: Path
    export_base: Path
    state_dir: Path
    github_url: str
    github_account: str
    github_repo: str
    redis_url: str = field(repr=False)  # empty for a private Redis

    @classmethod
    def read(cls) -> "Environment":
        redis_url = secret("HFR_REDIS_URL")
        if not redis_url and (path := _variable("HFR_REDIS_URL_FILE")):  # or a private Redis would stand in, unseen
            raise InputError(f"HFR_REDIS_URL_FILE: {path} is empty")
        if redis_url and not redis_url.startswith(_REDIS_SCHEMES):
            raise InputError(f"HFR_REDIS_URL must start with {' or '.join(_REDIS_SCHEMES)}")
        return cls(
            config_path=user_path(_variable("PATH_CONFIG", DEFAULT_CONFIG)),
            export_base=user_path(_variable("PATH_OPER", ".")),
            state_dir=user_path(_variable("HFR_STATE_DIR", ".hfr")).resolve(),
            github_url=_variable("GITHUB_URL", "https://api.github.com").rstrip("/"),
            github_account=_variable("GITHUB_ACCOUNT").strip("/"),
            github_repo=_variable("GITHUB_REPO").strip("/"),
            redis_url=redis_url,
        )

    @property
    def private_socket(self) -> Path:
        """In the state folder if its path is short enough for a socket; else in a private temporary folder."""
        if len(os.fsencode(inside := self.state_dir / "redis.sock")) <= _LONGEST_SOCKET_PATH:
            return inside
        return Path(
            f"/tmp/hfr-{os.getuid()}", hashlib.sha256(os.fsencode(self.state_dir)).hexdigest()[:16], inside.name
        )

    @property
    def known_hosts(self) -> Path:
        """The host keys that were met without a Redis to pin them in."""
        return self.state_dir / "known_hosts"

    @property
    def store_url(self) -> str:
        return self.redis_url or socket_url(self.private_socket)

    @property
    def repository_url(self) -> str:
        """The repository's root in GitHub's API."""
        if not self.github_url.startswith(("https://", "http://")):
            raise InputError("GITHUB_URL must start with https:// or http://")
        if "/" in self.github_repo:
            return f"{self.github_url}/repos/{self.github_repo}"
        if not (self.github_account and self.github_repo):
            raise InputError("workflows need GITHUB_ACCOUNT and GITHUB_REPO to be set, such as fdio and csit")
        return f"{self.github_url}/repos/{self.github_account}/{self.github_repo}"
