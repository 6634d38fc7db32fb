"""Whether a Redis server is fit to hold a campaign."""

from contextlib import suppress
from typing import NamedTuple

from redis import ResponseError

from hfr_celery.errors import HfrError
from hfr_celery.store.codec import Client

LEAST_VERSION = (7, 0)
LEAST_VERSION_TEXT = "Redis 7.0 or later, or any Valkey"

# With any other value, Redis can forget what it has confirmed, and HFR would dispatch runs a second time.
SAFE_SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}


class UnfitServerError(HfrError):
    pass


class Fitness(NamedTuple):
    refusal: str | None  # why HFR does not work with it
    doubt: str | None  # what could not be checked


def is_new_enough(version: str) -> bool:
    return tuple(map(int, version.split(".")[:2])) >= LEAST_VERSION


class Server:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def require_fit(self) -> None:
        if refusal := self.fitness().refusal:
            raise UnfitServerError(refusal)

    def require_version(self) -> None:
        if refusal := _too_old(self._info("server")):
            raise UnfitServerError(refusal)

    def fitness(self) -> Fitness:
        if refusal := _too_old(self._info("server")):
            return Fitness(refusal, None)
        found = self._settings()
        wrong = [name for name, value in SAFE_SETTINGS.items() if found.get(name, value) != value]
        unknown = [name for name in SAFE_SETTINGS if name not in found]
        refusal = (
            f"this Redis can forget, and runs would then be lost or repeated: it has {_listed(wrong, found)}. "
            f"Set {_listed(wrong, SAFE_SETTINGS)}, with CONFIG SET and in its configuration file"
        )
        doubt = (
            "Redis does not let HFR read its settings, so HFR cannot tell whether it can forget. "
            f"Make sure that it has {_listed(unknown, SAFE_SETTINGS)}, or allow HFR's user CONFIG GET"
        )
        return Fitness(refusal if wrong else None, doubt if unknown else None)

    def _settings(self) -> dict[str, str]:
        """Hosted servers often forbid CONFIG. INFO still shows two of the settings."""
        with suppress(ResponseError):
            if found := self._redis.config_get(*SAFE_SETTINGS):
                return dict(found)
        info, found = self._info("default"), {}
        if "aof_enabled" in info:
            found["appendonly"] = "yes" if info["aof_enabled"] else "no"
        if "maxmemory_policy" in info:
            found["maxmemory-policy"] = info["maxmemory_policy"]
        return dict(found)

    def _info(self, section: str) -> dict[str, object]:
        with suppress(ResponseError):
            return dict(self._redis.info(section))
        return {}


def _too_old(info: dict[str, object]) -> str | None:
    version = str(info.get("redis_version", ""))
    if version and not is_new_enough(version):
        return f"this server is Redis {version}, and HFR needs {LEAST_VERSION_TEXT}"
    return None


def _listed(names: list[str], values: dict[str, str]) -> str:
    return ", ".join(f"`{name} {values[name]}`" for name in names)
