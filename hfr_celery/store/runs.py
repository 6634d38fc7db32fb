"""Reading runs, their queues and their recent changes."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hfr_celery.core.forecast.durations import Result
from hfr_celery.core.model.campaigns import Tally
from hfr_celery.core.model.runs import EXPERIMENTS, Event, Run, State
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, decode_optional
from hfr_celery.store.step_logs import StepLogs
from hfr_celery.store.transactions import Transaction

_CHUNK = 500  # runs a request; small enough that Redis stays free for a hand-over


class RunQueue(NamedTuple):
    node: str
    workflow_ref: str


class Update(NamedTuple):
    """An entry of the change feed. A submission has no run."""

    cursor: str
    run: int | None
    name: str
    events: list[Event]


class Runs:
    def __init__(self, redis: Client) -> None:
        self._redis = redis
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

    def all(self) -> Iterator[Run]:
        last = 0
        while numbers := self._redis.zrange(keys.RUNS, last + 1, "+inf", byscore=True, offset=0, num=_CHUNK):
            last = int(numbers[-1])
            yield from self.each(list(map(int, numbers)))

    def active(self) -> list[int]:
        return self._members(keys.ACTIVE)

    def any_active(self) -> bool:
        return bool(self._redis.exists(keys.ACTIVE))

    def to_search(self) -> list[int]:
        return self._members(keys.TO_SEARCH)

    def started(self, nodes: Iterable[str]) -> list[int]:
        return self._members(*map(keys.started, nodes))

    def numbers_of(self, ids: Sequence[str | int]) -> dict[str | int, int]:
        """The runs that these hfr_ids and GitHub run ids belong to."""
        numbers = self._redis.hmget(keys.NAMES, ids) if ids else []
        return {found: int(number) for found, number in zip(ids, numbers, strict=True) if number}

    def unused_id(self) -> str:
        while self._redis.hexists(keys.NAMES, hfr_id := f"{secrets.randbelow(10**10):010}"):
            pass
        return hfr_id

    def tally(self) -> Tally:
        by_node: dict[str, Counter[str]] = defaultdict(Counter)
        for field, count in sorted(self._redis.hgetall(keys.COUNTS).items()):
            label, node = field.decode().split(" ", 1)
            by_node[node][label] = int(count)
        return Tally(dict(sorted(by_node.items())))

    def under_way(self, node: str) -> int:
        fields = [keys.count(state, node) for state in (State.STARTED, State.RUNNING)]
        return sum(int(count or 0) for count in self._redis.hmget(keys.COUNTS, fields))

    def queues(self) -> list[RunQueue]:
        return [RunQueue(*keys.queue_parts(key.decode())) for key in self._redis.smembers(keys.QUEUES)]

    def heads(self, wanted: Mapping[RunQueue, int]) -> list[Candidate]:
        """So many runs from the front of each queue."""
        pipe = self._redis.pipeline(transaction=False)
        for queue, count in wanted.items():
            pipe.zrange(keys.queue(*queue), 0, count - 1, withscores=True)
        return [
            Candidate(rank, int(number), queue.node, queue.workflow_ref == EXPERIMENTS)
            for queue, head in zip(wanted, pipe.execute(), strict=True)
            for number, rank in head
        ]

    def ahead_of(self, run: Run, nodes: Sequence[str]) -> int:
        """How many queued runs of these nodes go before it."""
        queues = (keys.queue(*queue) for queue in self.queues() if queue.node in nodes)
        return sum(self._redis.zcount(queue, "-inf", f"({run.rank}") for queue in queues)

    def results_of_jobs(self, jobs: Iterable[str]) -> dict[str, list[Result]]:
        return self._results({job: keys.job_results(job) for job in jobs})

    def results_on_machines(self, machines: Iterable[str]) -> dict[str, list[Result]]:
        return self._results({machine: keys.machine_results(machine) for machine in machines})

    def latest_cursor(self) -> str:
        latest = self._redis.xrevrange(keys.CHANGES, count=1)
        return str(latest[0][0].decode()) if latest else "0-0"

    def updates(self, cursor: str) -> tuple[list[Update], bool]:
        """What has changed since `cursor`, and whether the feed still reaches back that far."""
        updates = [
            Update(at.decode(), int(entry[b"run"]), entry[b"name"].decode(), decode(entry[b"events"], list[Event]))
            if b"run" in entry
            else Update(at.decode(), None, "", [])
            for at, entry in self._redis.xrange(keys.CHANGES, min=cursor)
        ]
        unbroken = updates[0].cursor == cursor if updates else cursor == "0-0"
        return updates[1:] if unbroken else updates, unbroken

    def _members(self, *sets: str) -> list[int]:
        return sorted(map(int, self._redis.sunion(*sets)))

    def _results(self, lists: dict[str, str]) -> dict[str, list[Result]]:
        pipe = self._redis.pipeline(transaction=False)
        for key in lists.values():
            pipe.lrange(key, 0, -1)
        return {name: [decode(raw, Result) for raw in found] for name, found in zip(lists, pipe.execute(), strict=True)}
