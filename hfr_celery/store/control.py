"""What all workers must agree on: the time, the policy, blocks, the write pace and whose turn it is."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from redis.exceptions import LockError

from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions
from hfr_celery.core.model.doubts import Doubt
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.specs import Route
from hfr_celery.store import keys
from hfr_celery.store.clock import Clock
from hfr_celery.store.codec import DAY, Client, decode_hash, decode_optional, encode
from hfr_celery.store.doubts import Doubts
from hfr_celery.store.lab import LabView

_DOUBTING = "HFR is checking with GitHub that Redis has forgotten no dispatch"
_TAKE_WRITE_SLOT = """
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local slot = math.max(now, tonumber(redis.call('GET', KEYS[1]) or 0))
redis.call('SET', KEYS[1], string.format('%.3f', slot + ARGV[1]), 'PX', math.ceil(slot + ARGV[1] - now) + 1)
return math.floor(slot - now)
"""


class Control:
    def __init__(self, redis: Client, clock: Clock, lab: LabView, doubts: Doubts) -> None:
        self._redis, self._clock, self._lab, self._doubts = redis, clock, lab, doubts
        self._last_revision = 0
        self._take_write_slot = redis.register_script(_TAKE_WRITE_SLOT)

    def now(self) -> float:
        """It comes from Redis, so that the hosts' clocks need not agree."""
        return self._clock.now()

    def conditions(self) -> Conditions:
        """Every decision begins here, so this is also where a Redis that has gone back is noticed."""
        last_revision, pipe = self._last_revision, self._redis.pipeline(transaction=False).hgetall(keys.BLOCKS)
        pipe.mget(keys.TICKED_AT, keys.POLICY, keys.RECOVERED_AT, keys.TESTBEDS_REVISION, keys.REVISION, keys.DOUBT)
        now, (blocks, (ticked_at, policy, recovered_at, layout, revision, stored_doubt)) = self._clock.read_with(pipe)
        doubt = decode_optional(stored_doubt, Doubt)
        if int(revision or 0) < last_revision:
            doubt = self._doubts.begin(is_damaged=True)
        self._last_revision = int(revision or 0)
        doubting = {BlockKind.DOUBT.scope(): Block(BlockKind.DOUBT, _DOUBTING, doubt.since)} if doubt else {}
        return Conditions(
            now=now,
            policy=decode_optional(policy, Policy) or Policy(),
            blocks=decode_hash(blocks, Block) | doubting,
            ticked_at=float(ticked_at or 0),
            recovered_at=float(recovered_at or 0),
            lab=self._lab.layout_at(layout),
        )

    def set_policy(self, policy: Policy) -> None:
        self._redis.set(keys.POLICY, encode(policy))

    def begin_tick(self, policy: Policy) -> None:
        self._redis.mset({keys.POLICY: encode(policy), keys.TICKED_AT: self.conditions().now})

    def is_old_server(self) -> bool:
        return bool(self._redis.exists(keys.OLD_SERVER))

    def set_old_server(self) -> None:
        self._redis.set(keys.OLD_SERVER, 1, ex=7 * DAY)

    def route(self, workflow: str) -> Route | None:
        return decode_optional(self._redis.hget(keys.ROUTES, workflow), Route)

    def routes(self) -> list[Route]:
        return list(decode_hash(self._redis.hgetall(keys.ROUTES), Route).values())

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

    def is_write_booked(self) -> bool:
        return bool(self._redis.exists(keys.NEXT_WRITE))

    def once_per(self, name: str, period: float) -> bool:
        """True for only one caller in each `period`."""
        key, milliseconds = keys.mutex(name), max(1, int(period * 1000))
        # The second command ends it in time even after a step of Redis's clock that nobody has noticed.
        pipe = self._redis.pipeline().set(key, 1, nx=True, px=milliseconds).pexpire(key, milliseconds, lt=True)
        return bool(pipe.execute()[0])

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
