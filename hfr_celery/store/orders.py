"""What the watcher is asked to do on the machines."""

from collections.abc import Mapping

from hfr_celery.core.model.machines import Hold
from hfr_celery.core.model.records import Record
from hfr_celery.core.placement.orders import Removal, StandingOrders
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, decode_hash, encode, text_hash
from hfr_celery.store.transactions import wake_watcher


class Orders:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def standing(self) -> StandingOrders:
        pipe = self._redis.pipeline()
        for key in (keys.HOLDS, keys.WANTED, keys.REMOVALS, keys.HOST_KEYS):
            pipe.hgetall(key)
        holds, wanted, removals, host_keys = pipe.execute()
        return StandingOrders(
            decode_hash(holds, Hold), text_hash(wanted), decode_hash(removals, Removal), text_hash(host_keys)
        )

    def holds(self) -> dict[str, Hold]:
        return decode_hash(self._redis.hgetall(keys.HOLDS), Hold)

    def hold(self, machine: str, hold: Hold) -> None:
        self._order(keys.HOLDS, machine, encode(hold))

    def end_hold(self, machine: str, hold: Hold) -> None:
        self._withdraw(keys.HOLDS, machine, hold)

    def remove(self, machine: str, removal: Removal) -> None:
        self._order(keys.REMOVALS, machine, encode(removal))

    def end_removal(self, machine: str, removal: Removal) -> None:
        self._withdraw(keys.REMOVALS, machine, removal)

    def pin_first_keys(self, fingerprints: Mapping[str, str]) -> None:
        pipe = self._redis.pipeline()
        for machine, fingerprint in fingerprints.items():
            pipe.hsetnx(keys.HOST_KEYS, machine, fingerprint)
        pipe.execute()

    def trust(self, machine: str, fingerprint: str) -> None:
        self._order(keys.HOST_KEYS, machine, fingerprint.encode())

    def wait(self, timeout: float) -> None:
        """Return when there is a new order, or after `timeout` seconds."""
        self._redis.blpop([keys.WATCHER_WAKE], timeout)

    def wake(self) -> None:
        with self._redis.pipeline() as pipe:
            wake_watcher(pipe)
            pipe.execute()

    def _order(self, key: str, machine: str, value: bytes) -> None:
        self._redis.hset(key, machine, value)
        self.wake()

    def _withdraw(self, key: str, machine: str, order: Record) -> None:
        """Leaves alone a newer order that has replaced this one."""

        def change(pipe: Client) -> None:
            if (raw := pipe.hget(key, machine)) and decode(raw, type(order)) == order:
                pipe.multi()
                pipe.hdel(key, machine)
                wake_watcher(pipe)

        self._redis.transaction(change, key)
