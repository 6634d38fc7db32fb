"""What the watcher is asked to do on the machines."""

from collections.abc import Callable, Collection
from typing import TypeVar

from hfr_celery.core.model.holds import Hold, Holds, WaitingHold
from hfr_celery.core.model.lab import is_hostless
from hfr_celery.core.model.records import Record
from hfr_celery.core.placement.orders import Removal, StandingOrders
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, decode_hash, decode_optional, encode, text_hash
from hfr_celery.store.transactions import wake_watcher

T = TypeVar("T")


class Orders:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def standing(self) -> StandingOrders:
        pipe = self._redis.pipeline().hgetall(keys.HOLDS).hgetall(keys.WANTED).hgetall(keys.REMOVALS)
        raw_holds, raw_wanted, removals, releasable = pipe.smembers(keys.RELEASABLE).execute()
        holds, wanted = decode_hash(raw_holds, Hold), text_hash(raw_wanted)
        hostless = [machine for machine in holds if is_hostless(machine) and machine not in wanted]
        in_use = frozenset(machine for machine in hostless if self._redis.exists(keys.lock(machine)))
        return StandingOrders(
            holds, wanted, decode_hash(removals, Removal), in_use, frozenset(name.decode() for name in releasable)
        )

    def holds(self) -> dict[str, Hold]:
        """By machine, without those that are still waiting for one."""
        return decode_hash(self._redis.hgetall(keys.HOLDS), Hold)

    def all_holds(self) -> Holds:
        return _decode_holds(*self._redis.pipeline().hgetall(keys.HOLDS).get(keys.WAITING_HOLDS).execute())

    def change_holds(self, rule: Callable[[Holds], T]) -> T:
        """`rule` changes the holds in place. It may be called several times, and only its last call counts."""

        def change(pipe: Client) -> T:
            raw = pipe.hgetall(keys.HOLDS), pipe.get(keys.WAITING_HOLDS)
            before, after = _decode_holds(*raw), _decode_holds(*raw)
            result = rule(after)
            pipe.multi()
            if after != before:
                pipe.delete(keys.HOLDS).set(keys.WAITING_HOLDS, encode(after.waiting))
                for machine, hold in after.placed.items():
                    pipe.hset(keys.HOLDS, machine, encode(hold))
                wake_watcher(pipe)
            return result

        result: T = self._redis.transaction(change, keys.HOLDS, keys.WAITING_HOLDS, value_from_callable=True)
        return result

    def hold(self, machine: str, hold: Hold) -> None:
        """Unless the machine has one already."""
        self.change_holds(lambda holds: holds.placed.setdefault(machine, hold))

    def end_automatic_holds(self, machines: Collection[str]) -> None:
        def end(holds: Holds) -> None:
            holds.placed = {name: h for name, h in holds.placed.items() if not (h.is_automatic and name in machines)}

        self.change_holds(end)

    def end_hold(self, machine: str, hold: Hold) -> None:
        self._withdraw(keys.HOLDS, machine, hold)

    def remove(self, machine: str, removal: Removal) -> None:
        self._order(keys.REMOVALS, machine, encode(removal))

    def end_removal(self, machine: str, removal: Removal) -> None:
        self._withdraw(keys.REMOVALS, machine, removal)

    def wait(self, timeout: float) -> None:
        """Return when there is a new order, or after `timeout` seconds."""
        # Redis times the wait by its wall clock, so one that is set back would make it last for hours.
        pool = self._redis.connection_pool
        connection, is_answered = pool.get_connection(), False
        try:
            connection.send_command("BLPOP", keys.WATCHER_WAKE, timeout)
            if connection.can_read(timeout + 1):
                connection.read_response()
                is_answered = True
        finally:
            if not is_answered:
                connection.disconnect()
            pool.release(connection)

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


def _decode_holds(placed: dict[bytes, bytes], waiting: bytes | None) -> Holds:
    return Holds(decode_hash(placed, Hold), decode_optional(waiting, list[WaitingHold]) or [])
