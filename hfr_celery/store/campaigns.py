"""The live campaigns' records, and adding runs to them."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace
from redis import WatchError

from hfr_celery.core.campaigns import finishing
from hfr_celery.core.campaigns.applying import Order
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Route
from hfr_celery.store import keys
from hfr_celery.store.codec import DAY, Client, decode, decode_hash, decode_optional, encode, in_chunks
from hfr_celery.store.indexes import IndexWriter
from hfr_celery.store.transactions import ConflictError, announce_bulk


class Added(Record, array_like=True):
    """What a request has added: the runs from `start` up to `stop`."""

    start: int
    stop: int
    campaign: str = ""


def write_runs(pipe: Client, runs: Sequence[Run]) -> None:
    """Runs of one campaign that Redis does not hold yet."""
    indexes = IndexWriter(pipe)
    for chunk in in_chunks(runs):
        pipe.mset({keys.run(run.number): encode(run) for run in chunk})
        pipe.zadd(keys.runs(chunk[0].campaign), {run.number: run.number for run in chunk})
    for run in runs:
        indexes.update(None, run)
    indexes.flush()
    announce_bulk(pipe, len(runs))


def campaigns_in(stored: dict[bytes, bytes]) -> list[Campaign]:
    return sorted(decode_hash(stored, Campaign).values(), key=lambda campaign: campaign.started_at)


class Admission:
    """One all-or-nothing change to a campaign. New runs are numbered from `next_number`."""

    def __init__(self, pipe: Client, last_kept_number: int) -> None:
        self._pipe = pipe
        pipe.watch(keys.CAMPAIGNS, keys.SERIAL)
        self.live = campaigns_in(pipe.hgetall(keys.CAMPAIGNS))
        self.next_number = max(int(pipe.get(keys.SERIAL) or 0), last_kept_number) + 1

    def earlier_answer(self, request_id: str) -> Added | None:
        """What this very request has already added."""
        return decode_optional(self._pipe.get(keys.request(request_id)), Added)

    def commit(
        self,
        request_id: str,
        campaign: Campaign,
        runs: Sequence[Run],
        programs: Mapping[str, Any],
        routes: Mapping[str, Route],
    ) -> None:
        pipe, added = self._pipe, Added(self.next_number, self.next_number + len(runs), campaign.name)
        pipe.multi()
        if all(other.is_over for other in self.live):
            pipe.delete(keys.ROUTES)  # the workflows may have changed since
        self._write(campaign, runs, programs, routes)
        pipe.set(keys.request(request_id), encode(added), ex=DAY).execute()

    def begin_order(
        self, campaign: Campaign, order: Order, programs: Mapping[str, Any], routes: Mapping[str, Route]
    ) -> None:
        pipe, name = self._pipe, campaign.name
        packed = zlib.compress(encode(order), 1)  # Redis serves nobody else while it writes a large plan to disk
        pipe.multi()
        self._write(campaign, (), programs, routes)
        pipe.mset({keys.order(name): packed, keys.order_stamp(name): encode(campaign.applying_since)}).execute()

    def end_order(self, campaign: Campaign, runs: Sequence[Run]) -> None:
        self._pipe.multi()
        self._write(campaign, runs, {}, {})
        self._pipe.unlink(keys.order(campaign.name), keys.order_stamp(campaign.name)).execute()

    def _write(
        self, campaign: Campaign, runs: Sequence[Run], programs: Mapping[str, Any], routes: Mapping[str, Route]
    ) -> None:
        pipe = self._pipe
        write_runs(pipe, runs)
        for key, records in ((keys.ROUTES, routes), (keys.programs(campaign.name), programs)):
            if records:
                pipe.hset(key, mapping={field: encode(record) for field, record in records.items()})
        pipe.hset(keys.CAMPAIGNS, campaign.name, encode(campaign)).incr(keys.revision(campaign.name))
        pipe.set(keys.SERIAL, self.next_number + len(runs) - 1)


class Campaigns:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def live(self) -> list[Campaign]:
        """All that Redis holds, from the one that began first."""
        return campaigns_in(self._redis.hgetall(keys.CAMPAIGNS))

    def current(self) -> list[Campaign]:
        """Those under way, or else the last."""
        return finishing.current(self.live())

    def get(self, name: str) -> Campaign | None:
        return decode_optional(self._redis.hget(keys.CAMPAIGNS, name), Campaign)

    @contextmanager
    def admission(self, last_kept_number: int = 0) -> Iterator[Admission]:
        """The archive's last run number keeps numbers unique even if Redis has been emptied."""
        with self._redis.pipeline() as pipe:
            try:
                yield Admission(pipe, last_kept_number)
            except WatchError:
                raise ConflictError from None

    def program(self, campaign: str, key: str) -> dict[str, Any]:
        return decode(self._redis.hget(keys.programs(campaign), key), dict[str, Any])

    def order(self, campaign: Campaign) -> Order | None:
        stamp, order = self._redis.mget(keys.order_stamp(campaign.name), keys.order(campaign.name))
        return decode(zlib.decompress(order), Order) if stamp == encode(campaign.applying_since) else None

    def is_applying(self, campaign: Campaign) -> bool:
        """Whether the order that this record names is still to be finished."""
        return bool(self._redis.get(keys.order_stamp(campaign.name)) == encode(campaign.applying_since))

    def revision(self, campaign: Campaign) -> int:
        return int(self._redis.get(keys.revision(campaign.name)) or 0)

    def finish(self, finished: Campaign, revision: int, nodes: Iterable[str], *, is_kept: bool) -> None:
        """Stores the record, unless the campaign has changed since `revision`. If `is_kept`, the archive has it."""

        def change(pipe: Client, campaign: Campaign) -> None:
            if campaign.finished_at is None and self.revision(campaign) == revision:
                pipe.hset(keys.CAMPAIGNS, campaign.name, encode(finished))
                for key in map(keys.doubtful, nodes):  # what later campaigns teach must not open it again
                    pipe.zdiffstore(key, [key, keys.runs(campaign.name)])
                if is_kept:
                    pipe.set(keys.kept_revision(campaign.name), revision)

        self._change(finished.name, change)

    def override_gate(self, name: str, gate_id: str) -> None:
        def change(pipe: Client, campaign: Campaign) -> None:
            changed = replace(campaign, overridden_gates=sorted({*campaign.overridden_gates, gate_id}))
            pipe.hset(keys.CAMPAIGNS, name, encode(changed)).incr(keys.revision(name))

        self._change(name, change)

    def kept_revision(self, campaign: Campaign) -> int | None:
        return decode_optional(self._redis.get(keys.kept_revision(campaign.name)), int)

    def set_kept_revision(self, campaign: Campaign, revision: int) -> None:
        self._redis.set(keys.kept_revision(campaign.name), revision)

    def was_kept(self, name: str) -> bool:
        return bool(self._redis.sismember(keys.KEPT, name))

    def set_kept(self, name: str, is_kept: bool) -> None:
        (self._redis.sadd if is_kept else self._redis.srem)(keys.KEPT, name)

    def note_deleted(self, campaign: Campaign) -> None:
        self._redis.pipeline().srem(keys.KEPT, campaign.name).hset(keys.DELETED, campaign.id, campaign.name).execute()

    def was_deleted(self, name: str) -> bool:
        return name.encode() in self._redis.hvals(keys.DELETED)

    def exported(self) -> dict[str, int]:
        """The revision of each campaign that the export files show, by its id."""
        return decode_hash(self._redis.hgetall(keys.EXPORTED), int)

    def set_exported(self, revisions: Mapping[str, int]) -> None:
        self._redis.pipeline().delete(keys.EXPORTED).hset(keys.EXPORTED, mapping=revisions).execute()

    def _change(self, name: str, change: Callable[[Client, Campaign], None]) -> None:
        def attempt(pipe: Client) -> None:
            if campaign := decode_optional(pipe.hget(keys.CAMPAIGNS, name), Campaign):
                pipe.multi()
                change(pipe, campaign)

        self._redis.transaction(attempt, keys.CAMPAIGNS, keys.revision(name))
