"""Reading runs, their queues and their recent changes."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hfr_celery.core.campaigns.gates import Gate, GateKey, gate_of
from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.lifecycle import ids
from hfr_celery.core.model.campaigns import Campaign, Tally
from hfr_celery.core.model.runs import Event, Run, State
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.picking import Visit
from hfr_celery.core.placement.queues import Heads, LastStarts, RunQueue, open_queues
from hfr_celery.store import keys
from hfr_celery.store.campaigns import Campaigns, campaigns_in
from hfr_celery.store.codec import Client, decode, decode_hash, decode_optional
from hfr_celery.store.step_logs import StepLogs
from hfr_celery.store.transactions import Transaction

_CHUNK = 500  # runs a request; small enough that Redis stays free for a hand-over


class Update(NamedTuple):
    """An entry of the change feed. One for many runs at once has no run."""

    cursor: str
    run: int | None
    name: str
    events: list[Event]


class Runs:
    def __init__(self, redis: Client, campaigns: Campaigns) -> None:
        self._redis, self._campaigns = redis, campaigns
        self.step_logs = StepLogs(redis)

    def transaction(self, pool: Sequence[str] = ()) -> Transaction:
        """One that names a `pool` of nodes conflicts with any other start or claim among them."""
        transaction = Transaction(self._redis)
        if pool:
            transaction.guard([keys.TESTBEDS_REVISION, *map(keys.turn, pool)])
        return transaction

    def get(self, number: int) -> Run | None:
        return decode_optional(self._redis.get(keys.run(number)), Run)

    def each(self, numbers: Sequence[int]) -> Iterator[Run]:
        for start in range(0, len(numbers), _CHUNK):
            found = self._redis.mget(map(keys.run, numbers[start : start + _CHUNK]))
            yield from (decode(raw, Run) for raw in found if raw is not None)

    def all(self, campaigns: Sequence[Campaign] | None = None) -> Iterator[Run]:
        """By number. Without `campaigns`, those of the current ones."""
        chosen = self._campaigns.current() if campaigns is None else campaigns
        return heapq.merge(*map(self._of, chosen), key=lambda run: run.number)

    def count(self, campaign: Campaign) -> int:
        """With the withdrawn and the superseded."""
        return int(self._redis.zcard(keys.runs(campaign.name)))

    def active(self) -> list[int]:
        return self._members(keys.ACTIVE)

    def to_search(self) -> list[int]:
        return self._members(keys.TO_SEARCH)

    def under_way_on(self, nodes: Iterable[str]) -> list[int]:
        return self._members(*map(keys.under_way, nodes))

    def numbers_of(self, run_ids: Sequence[str | int]) -> dict[str | int, int]:
        """The runs that these hfr_ids and GitHub run ids belong to."""
        numbers = self._redis.hmget(keys.NAMES, run_ids) if run_ids else []
        return {found: int(number) for found, number in zip(run_ids, numbers, strict=True) if number}

    def unused_id(self, run: Run) -> str:
        return next(hfr_id for hfr_id in ids.coming(run) if not self._redis.hexists(keys.NAMES, hfr_id))

    def tally(self, campaigns: Sequence[Campaign] | None = None) -> Tally:
        """Without `campaigns`, of the current ones."""
        chosen = self._campaigns.current() if campaigns is None else campaigns
        return Tally.from_counts(*(self._counts(keys.counts(campaign.name)) for campaign in chosen))

    def workload(self) -> Tally:
        """The unfinished runs of all campaigns by their states, superseded ones too."""
        return Tally.from_counts(self._counts(keys.WORKLOAD))

    def under_way(self, node: str) -> int:
        fields = [keys.count(state, node) for state in (State.STARTED, State.RUNNING)]
        return sum(int(count or 0) for count in self._redis.hmget(keys.WORKLOAD, fields))

    def queues(self) -> list[RunQueue]:
        """All that the live campaigns have used. Some may be empty."""
        return list(map(keys.queue_named, self._redis.smembers(keys.QUEUES)))

    def open_queues(self) -> list[RunQueue]:
        pipe = self._redis.pipeline().smembers(keys.QUEUES).hgetall(keys.CAMPAIGNS).hgetall(keys.GATES)
        queues, stored, counts = pipe.execute()
        campaigns = campaigns_in(stored)
        return open_queues(map(keys.queue_named, queues), campaigns, _gates(campaigns, counts))

    def lengths(self, queues: Sequence[RunQueue]) -> dict[RunQueue, int]:
        """Of those that are not empty."""
        pipe = self._redis.pipeline(transaction=False)
        for queue in queues:
            pipe.zcard(keys.queue(queue))
        return {queue: length for queue, length in zip(queues, pipe.execute(), strict=True) if length}

    def gates(self) -> dict[GateKey, Gate]:
        stored, counts = self._redis.pipeline().hgetall(keys.CAMPAIGNS).hgetall(keys.GATES).execute()
        return _gates(campaigns_in(stored), counts)

    def heads(self, wanted: Mapping[RunQueue, int]) -> Heads:
        """So many runs from the front of each queue."""
        pipe = self._redis.pipeline(transaction=False)
        for queue, count in wanted.items():
            pipe.zrange(keys.queue(queue), 0, count - 1, withscores=True)
        return {
            queue: [Candidate(rank, int(number), queue.node, queue.wish is not None) for number, rank in head]
            for queue, head in zip(wanted, pipe.execute(), strict=True)
        }

    def last_starts(self) -> LastStarts:
        stored = decode_hash(self._redis.hgetall(keys.LAST_STARTS), float)
        return {(campaign, node): at for field, at in stored.items() for campaign, node in [field.split(" ", 1)]}

    def visits(self, runs: Iterable[Run]) -> list[Visit]:
        """Those of these runs' jobs, each within its campaign."""
        pipe = self._redis.pipeline(transaction=False)
        for campaign, job in {(run.campaign, job_of(run.spec)) for run in runs}:
            pipe.zrangebylex(keys.visits(campaign), f"[{job} ", f"({job}!")
        return [Visit(*member.decode().split(" ", 2)) for members in pipe.execute() for member in members]

    def ahead_of(self, run: Run, nodes: Sequence[str]) -> int:
        """How many queued runs of these nodes go before it, leaving aside the turns of other campaigns."""
        queues = (keys.queue(queue) for queue in self.open_queues() if queue.node in nodes)
        return sum(self._redis.zcount(queue, "-inf", f"({run.rank}") for queue in queues)

    def latest_cursor(self) -> str:
        latest = self._redis.xrevrange(keys.CHANGES, count=1)
        return str(latest[0][0].decode()) if latest else "0-0"

    def updates(self, cursor: str) -> tuple[list[Update], bool]:
        """What has changed since `cursor`, and whether the feed still reaches back that far."""
        updates = [
            Update(
                position.decode(), int(entry[b"run"]), entry[b"name"].decode(), decode(entry[b"events"], list[Event])
            )
            if b"run" in entry
            else Update(position.decode(), None, "", [])
            for position, entry in self._redis.xrange(keys.CHANGES, min=cursor)
        ]
        unbroken = updates[0].cursor == cursor if updates else cursor == "0-0"
        return updates[1:] if unbroken else updates, unbroken

    def _of(self, campaign: Campaign) -> Iterator[Run]:
        key, last = keys.runs(campaign.name), 0
        while numbers := self._redis.zrange(key, last + 1, "+inf", byscore=True, offset=0, num=_CHUNK):
            last = int(numbers[-1])
            yield from self.each(list(map(int, numbers)))

    def _counts(self, key: str) -> dict[str, dict[str, int]]:
        by_node: dict[str, dict[str, int]] = defaultdict(dict)
        for field, count in self._redis.hgetall(key).items():
            label, node = field.decode().split(" ", 1)
            by_node[node][label] = int(count)
        return by_node

    def _members(self, *sets: str) -> list[int]:
        return sorted(map(int, self._redis.sunion(*sets)))


def _gates(campaigns: Sequence[Campaign], stored: dict[bytes, bytes]) -> dict[GateKey, Gate]:
    counts: dict[GateKey, Counter[str]] = defaultdict(Counter)
    for field, count in sorted(stored.items()):
        name, standing, gate_id = field.decode().split(" ", 2)
        counts[name, gate_id][standing] = int(count)
    named = {campaign.name: campaign for campaign in campaigns}
    return {key: gate_of(named[key[0]], key[1], found) for key, found in counts.items() if found.total()}
