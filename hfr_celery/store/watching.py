"""The watcher's lease, and what it alone writes."""

import secrets
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from hfr_celery.core.model.lab import Testbed
from hfr_celery.core.model.machines import Machine, Span
from hfr_celery.core.model.stays import Stay, changed_stays, merged
from hfr_celery.core.placement.lease import LEASE_SECONDS
from hfr_celery.store import keys
from hfr_celery.store.clock import Clock
from hfr_celery.store.codec import DAY, Client, decode_hash, decode_optional, encode

_STAY_MEMORY = 35 * DAY  # as long as GitHub lets a run last
_MOST_SPANS = 200_000

_LEASE_KEYS = (keys.WATCHER, keys.WATCHED_AT, keys.UNWATCHED, keys.WATCHER_RENEWAL)
_KEEP_LEASE = """
local holder = redis.call('GET', KEYS[1])
local renewal = redis.call('GET', KEYS[4]) or ''
if holder and holder ~= ARGV[1] then return {0, renewal} end
redis.call('SET', KEYS[4], ARGV[3])
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
local now = ARGV[4]
local last = redis.call('GETSET', KEYS[2], now)
if holder then return {1, renewal} end
redis.call('XADD', KEYS[3], 'MAXLEN', '~', 10000, '*', 'since', last or 0, 'until', now)
return {2, renewal}
"""


class Renewal(IntEnum):
    OTHERS = 0
    RENEWED = 1
    TAKEN = 2


class Observation(NamedTuple):
    name: str
    before: Machine | None
    after: Machine
    at: float


class Watching:
    def __init__(self, redis: Client, clock: Clock) -> None:
        self._redis, self._clock = redis, clock
        self._keep_lease = redis.register_script(_KEEP_LEASE)

    def keep_lease(self, watcher: str) -> tuple[Renewal, str | None]:
        """Also gives the name of the renewal before this one, unless that was this watcher's own."""
        renewal = f"{watcher} {secrets.token_hex(4)}"
        lease, last = self._keep_lease(_LEASE_KEYS, [watcher, LEASE_SECONDS * 1000, renewal, self._clock.now()])
        return Renewal(lease), None if last.decode().startswith(watcher) else last.decode()

    def give_up_lease(self, watcher: str) -> None:
        """For a watcher that has stopped acting, so that the next need not wait."""
        self._keep_lease(_LEASE_KEYS, [watcher, 1, "", self._clock.now()])

    def last_seen(self) -> dict[str, Machine]:
        return decode_hash(self._redis.hgetall(keys.MACHINES), Machine)

    def publish_layout(self, testbeds: Sequence[Testbed]) -> None:
        if self._redis.get(keys.TESTBEDS) != (layout := encode(testbeds)):
            self._redis.mset({keys.TESTBEDS: layout, keys.TESTBEDS_REVISION: secrets.token_hex(8)})

    def record(self, watcher: str, observations: Sequence[Observation]) -> None:
        """In order, so that a job that came and went while Redis was away is still remembered."""

        def write(pipe: Client) -> None:
            is_replaced = pipe.get(keys.WATCHER) not in (None, watcher.encode())
            stays = _stays_after(pipe, observations)
            pipe.multi()
            for github_id, its_stays in stays.items():
                pipe.set(keys.stays(github_id), encode(its_stays), ex=_STAY_MEMORY)
            for observation in observations:
                if not is_replaced:
                    pipe.hset(keys.MACHINES, observation.name, encode(observation.after))
                _record_past(pipe, *observation)

        self._redis.transaction(write, keys.WATCHER)


def _record_past(pipe: Client, name: str, before: Machine | None, after: Machine, now: float) -> None:
    earlier = before.reservation if before else None
    if before and after.problem is None and (failed := before.time_unreachable(now)):
        _add_span(pipe, Span(name, *failed, None))
    if earlier and earlier != after.reservation:
        _add_span(pipe, Span(name, earlier.since, now, earlier.files))


def _stays_after(pipe: Client, observations: Sequence[Observation]) -> dict[int, list[Stay]]:
    changes = [change for observation in observations for change in changed_stays(*observation)]
    # The watcher repeats what it sees when it takes the lease, in case Redis has forgotten it.
    present = [change for name, _, after, now in observations for change in changed_stays(name, None, after, now)]
    ids = list({github_id for github_id, _ in changes + present})
    stored = pipe.mget(map(keys.stays, ids)) if ids else []
    stays = {github_id: decode_optional(raw, list[Stay]) or [] for github_id, raw in zip(ids, stored, strict=True)}
    for github_id, change in changes:
        stays[github_id] = merged(stays[github_id], change)
    return stays | {github_id: [stay] for github_id, stay in present if not stays[github_id]}


def _add_span(pipe: Client, span: Span) -> None:
    pipe.xadd(keys.SPANS, {"span": encode(span)}, maxlen=_MOST_SPANS)
