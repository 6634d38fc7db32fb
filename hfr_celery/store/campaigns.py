"""The campaign: adding runs to it, finishing it, and replacing it with the next."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from redis import WatchError

from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Route, Run
from hfr_celery.store import keys
from hfr_celery.store.codec import DAY, Client, decode, decode_optional, encode
from hfr_celery.store.indexes import IndexWriter
from hfr_celery.store.transactions import RECENT_CHANGES, ConflictError

_CHUNK = 2000
_OF_ONE_CAMPAIGN = (
    *(keys.RUNS, keys.COUNTS, keys.ACTIVE, keys.TO_SEARCH, keys.QUEUES, keys.NAMES, keys.PROGRAMS, keys.ROUTES),
    *(keys.STEP_LOGS, keys.FORECAST, keys.NOTIFIED, keys.SPANS),
)


class Admission:
    """One all-or-nothing change to the campaign."""

    def __init__(self, pipe: Client) -> None:
        self._pipe = pipe
        pipe.watch(keys.CAMPAIGN, keys.SERIAL)
        self.campaign = decode_optional(pipe.get(keys.CAMPAIGN), Campaign)
        self.next_number = int(pipe.get(keys.SERIAL) or 0) + 1

    def earlier_answer(self, request_id: str) -> range | None:
        """The runs that this very request has already added."""
        bounds = decode_optional(self._pipe.get(keys.request(request_id)), tuple[int, int])
        return range(*bounds) if bounds else None

    def commit(
        self,
        request_id: str,
        campaign: Campaign,
        runs: Sequence[Run],
        programs: Mapping[str, Any],
        routes: Mapping[str, Route],
    ) -> range:
        """Add `runs`, numbered from `next_number`. A campaign with a new id replaces the old one and its runs."""
        pipe, numbers = self._pipe, range(self.next_number, self.next_number + len(runs))
        old = self._keys_of_campaign() if self.campaign and self.campaign.id != campaign.id else []
        pipe.multi()
        for start in range(0, len(old), _CHUNK):
            pipe.unlink(*old[start : start + _CHUNK])
        indexes = IndexWriter(pipe)
        for start in range(0, len(runs), _CHUNK):
            chunk = runs[start : start + _CHUNK]
            pipe.mset({keys.run(run.number): encode(run) for run in chunk})
            pipe.zadd(keys.RUNS, {run.number: run.number for run in chunk})
        for run in runs:
            indexes.update(None, run)
        indexes.flush()
        if routes:
            pipe.hset(keys.ROUTES, mapping={key: encode(route) for key, route in routes.items()})
        if programs:
            pipe.hset(keys.PROGRAMS, mapping={key: encode(program) for key, program in programs.items()})
        pipe.set(keys.CAMPAIGN, encode(campaign)).set(keys.SERIAL, numbers.stop - 1)
        pipe.set(keys.request(request_id), encode((numbers.start, numbers.stop)), ex=DAY)
        pipe.xadd(keys.CHANGES, {"added": len(runs)}, maxlen=RECENT_CHANGES)
        pipe.execute()
        return numbers

    def _keys_of_campaign(self) -> list[str | bytes]:
        self._pipe.watch(keys.REVISION)
        runs = [keys.run(int(number)) for number in self._pipe.zrange(keys.RUNS, 0, -1)]
        return [*runs, *self._pipe.smembers(keys.QUEUES), *_OF_ONE_CAMPAIGN]


class Campaigns:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def current(self) -> Campaign | None:
        return decode_optional(self._redis.get(keys.CAMPAIGN), Campaign)

    @contextmanager
    def admission(self) -> Iterator[Admission]:
        with self._redis.pipeline() as pipe:
            try:
                yield Admission(pipe)
            except WatchError:
                raise ConflictError from None

    def program(self, key: str) -> dict[str, Any]:
        return decode(self._redis.hget(keys.PROGRAMS, key), dict[str, Any])

    def revision(self) -> int:
        return int(self._redis.get(keys.REVISION) or 0)

    def finish(self, revision: int, now: float) -> None:
        """Mark it finished, unless some run has changed since `revision`."""

        def change(pipe: Client) -> None:
            campaign = decode_optional(pipe.get(keys.CAMPAIGN), Campaign)
            if campaign and campaign.finished_at is None and int(pipe.get(keys.REVISION) or 0) == revision:
                campaign.finished_at = now
                pipe.multi()
                pipe.set(keys.CAMPAIGN, encode(campaign))

        self._redis.transaction(change, keys.CAMPAIGN, keys.REVISION)

    def exported(self) -> str:
        """The id of the campaign that the export files show."""
        return str((self._redis.get(keys.EXPORTED) or b"").decode())

    def set_exported(self, campaign_id: str) -> None:
        self._redis.set(keys.EXPORTED, campaign_id)
