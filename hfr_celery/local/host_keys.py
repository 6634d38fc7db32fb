"""The pinned host keys, for a command that does not keep the state open."""

from hfr_celery.config.environment import Environment
from hfr_celery.core.model.host_keys import OfferedKey, Pin
from hfr_celery.local import private_redis
from hfr_celery.local.access import open_context


class VisitedPins:
    """Each call is a short visit, so that a long step never keeps `hfr run` from starting."""

    def pinned(self, address: str) -> Pin | None:
        with open_context() as context:
            return context.store.host_keys.pinned(address)

    def pin_first(self, address: str, fingerprint: str) -> str:
        with open_context() as context:
            return context.store.host_keys.pin_first(address, fingerprint)

    def note_refused(self, key: OfferedKey) -> None:
        with open_context() as context:
            context.store.host_keys.note_refused(key)


def pins_if_any(environment: Environment) -> VisitedPins | None:
    """None where HFR has never had a Redis."""
    return VisitedPins() if environment.redis_url or private_redis.data_folder(environment).is_dir() else None
