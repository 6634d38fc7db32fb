"""What all workers must agree on: the time, the policy, blocks, the write pace and whose turn it is."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from redis.exceptions import LockError

from hfr_celery.core.blocking.blocks import Block, Conditions
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Route
from hfr_celery.store import keys
from hfr_celery.store.codec import DAY, Client, decode_hash, decode_optional, encode, seconds
from hfr_celery.store.lab import LabView

_TAKE_WRITE_SLOT = """
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local slot = math.max(now, tonumber(redis.call('GET', KEYS[1]) or 0))
redis.call('SET', KEYS[1], string.format('%.3f', slot + ARGV[1]), 'PX', math.ceil(slot + ARGV[1] - now) + 1)
return math.floor(slot - now)
"""


class Control:
    def __init__(self, redis: Client, lab: LabView) -> None:
        self._redis, self._lab = redis, lab
        self._take_write_slot = redis.register_script(_TAKE_WRITE_SLOT)

    def now(self) -> float:
        """Redis's clock, so that the hosts' clocks need not agree."""
        return seconds(self._redis.time())

    def conditions(self) -> Conditions:
        pipe = self._redis.pipeline(transaction=False).time().hgetall(keys.BLOCKS)
        pipe.mget(keys.TICKED_AT, keys.POLICY, keys.RECOVERED_AT, keys.TESTBEDS_REVISION)
        time, blocks, (ticked_at, policy, recovered_at, revision) = pipe.execute()
        return Conditions(
            now=seconds(time),
            policy=decode_optional(policy, Policy) or Policy(),
            blocks=decode_hash(blocks, Block),
            ticked_at=float(ticked_at or 0),
            recovered_at=float(recovered_at or 0),
            lab=self._lab.layout_at(revision),
        )

    def set_policy(self, policy: Policy) -> None:
        self._redis.set(keys.POLICY, encode(policy))

    def begin_tick(self, policy: Policy) -> None:
        self._redis.mset({keys.POLICY: encode(policy), keys.TICKED_AT: self.now()})

    def is_old_server(self) -> bool:
        return bool(self._redis.exists(keys.OLD_SERVER))

    def set_old_server(self) -> None:
        self._redis.set(keys.OLD_SERVER, 1, ex=7 * DAY)

    def route(self, workflow: str) -> Route | None:
        return decode_optional(self._redis.hget(keys.ROUTES, workflow), Route)

    def set_route(self, workflow: str, route: Route | None) -> None:
        if route is None:
            self._redis.hdel(keys.ROUTES, workflow)
        else:
            self._redis.hset(keys.ROUTES, workflow, encode(route))

    def take_write_slot(self, interval: float) -> float:
        """Book the next moment at which a write may go to GitHub; returns the seconds until then."""
        return float(self._take_write_slot([keys.NEXT_WRITE], [interval * 1000])) / 1000

    def add_due(self, pool: str, ranks: Mapping[int, int]) -> None:
        self._redis.zadd(keys.due(pool), ranks)

    def pop_due(self, pool: str) -> int | None:
        popped = self._redis.zpopmin(keys.due(pool))
        return int(popped[0][0]) if popped else None

    def once_per(self, name: str, period: float) -> bool:
        """True for only one caller in each `period`."""
        return bool(self._redis.set(keys.mutex(name), 1, nx=True, px=max(1, int(period * 1000))))

    @contextmanager
    def exclusive(self, name: str, wait: float = 0, lease: float = 10) -> Iterator[Callable[[], object] | None]:
        """Gives None if somebody else is at it; else a function to call every `lease` seconds to stay the only one."""
        lock = self._redis.lock(keys.mutex(name), timeout=lease, sleep=0.05)
        if not lock.acquire(blocking_timeout=wait):
            yield None
            return
        try:
            yield lock.reacquire
        finally:
            with suppress(LockError):
                lock.release()

    def is_busy(self, name: str) -> bool:
        return bool(self._redis.exists(keys.mutex(name)))

    def backlog(self, celery_queue: str) -> int:
        return int(self._redis.llen(celery_queue))
