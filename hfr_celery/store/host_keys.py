"""The pinned SSH host keys, by address."""

from collections.abc import Mapping

from hfr_celery.core.model.host_keys import OfferedKey, Pin
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, text_hash
from hfr_celery.store.transactions import wake_watcher


class HostKeys:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def all(self) -> dict[str, Pin]:
        pinned, accepted = self._redis.pipeline().hgetall(keys.HOST_KEYS).smembers(keys.ACCEPTED_HOSTS).execute()
        return {address: Pin(key, address.encode() in accepted) for address, key in text_hash(pinned).items()}

    def pinned(self, address: str) -> Pin | None:
        pipe = self._redis.pipeline().hget(keys.HOST_KEYS, address).sismember(keys.ACCEPTED_HOSTS, address)
        key, by_person = pipe.execute()
        return Pin(key.decode(), bool(by_person)) if key else None

    def pin_first(self, address: str, fingerprint: str) -> str:
        return self.pin_all_first({address: fingerprint})[address]

    def pin_all_first(self, fingerprints: Mapping[str, str]) -> dict[str, str]:
        """Pins those whose address has no key yet. Returns the keys that the addresses have now."""
        pipe = self._redis.pipeline()
        for address, fingerprint in fingerprints.items():
            pipe.hsetnx(keys.HOST_KEYS, address, fingerprint).hget(keys.HOST_KEYS, address)
        return {address: key.decode() for address, key in zip(fingerprints, pipe.execute()[1::2], strict=True)}

    def note_refused(self, key: OfferedKey) -> None:
        self._redis.hset(keys.REFUSED_KEYS, *key)

    def refused(self, address: str) -> OfferedKey | None:
        """The last key that was refused from the address."""
        key = self._redis.hget(keys.REFUSED_KEYS, address)
        return OfferedKey(address, key.decode()) if key else None

    def trust(self, key: OfferedKey) -> None:
        pipe = self._redis.pipeline().hset(keys.HOST_KEYS, *key).sadd(keys.ACCEPTED_HOSTS, key.address)
        wake_watcher(pipe.hdel(keys.REFUSED_KEYS, key.address))
        pipe.execute()
