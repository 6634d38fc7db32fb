"""Load, decide, and commit on condition that nothing has changed: the only way in which a run is altered."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from redis import WatchError

from hfr_celery.core.blocking.blocks import BlockKind, Conditions
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Event, Run, State
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, encode
from hfr_celery.store.indexes import IndexWriter

RECENT_CHANGES = 2000
_MOST_TOLD = 200  # of one commit's changes; more would only push the others out of the feed


class ConflictError(Exception):
    """Somebody else was quicker. Nothing was written; load and decide again."""


class Change(NamedTuple):
    before: Run
    after: Run

    @property
    def events(self) -> list[Event]:
        return self.after.history[len(self.before.history) :]


class Claim(NamedTuple):
    machine: str
    hfr_id: str
    node: str
    is_real: bool  # the watcher makes a real reservation for it
    is_releasable: bool  # its job may remove that


class Transaction:
    def __init__(self, redis: Client) -> None:
        self._redis = redis
        self._runs: dict[int, Run] = {}
        self._raw: dict[int, bytes] = {}
        self._replaced: dict[int, Run] = {}
        self._watched_whole: Campaign | None = None
        self._guarded: dict[str, bytes | None] = {}
        self._tracked: dict[str, Callable[[], bytes | None]] = {}

    def guard(self, guarded: Sequence[str]) -> list[bytes | None]:
        """Commit only if these keys stay as they are now. Gives their values."""
        values: list[bytes | None] = self._redis.mget(guarded)
        self._guarded.update(zip(guarded, values, strict=True))
        return values

    def track(self, guarded: str, value: Callable[[], bytes | None]) -> None:
        """Commit a guarded key's new value too. None deletes it."""
        self._tracked[guarded] = value

    def guard_order(self, campaign: Campaign) -> None:
        """Commit only while the order that this record names is still being applied."""
        self._guarded[keys.order_stamp(campaign.name)] = encode(campaign.applying_since)

    def watch_whole(self, campaign: Campaign) -> None:
        """Conflict with a commit to any run of the campaign, since Redis takes quadratic time to watch many keys."""
        self._watched_whole = campaign

    def load(self, numbers: Iterable[int]) -> list[Run]:
        """The runs that exist, to be changed in place."""
        numbers = list(numbers)
        if missing := [number for number in numbers if number not in self._runs]:
            for number, raw in zip(missing, self._redis.mget(map(keys.run, missing)), strict=True):
                if raw is not None:
                    self._runs[number], self._raw[number] = decode(raw, Run), raw
        return [self._runs[number] for number in numbers if number in self._runs]

    def put(self, before: Run, after: Run) -> None:
        """Commit `after` if the store still has `before`, which need not have been loaded here."""
        self._runs[before.number], self._replaced[before.number] = after, before
        if before.number not in self._raw:
            self._raw[before.number] = encode(before)

    def commit(self, conditions: Conditions | None = None) -> list[Change]:
        """Also stores the blocks that the rules have set or lifted in `conditions`."""
        encoded = {number: raw for number, run in self._runs.items() if (raw := encode(run)) != self._raw[number]}
        values = {key: new for key, value in self._tracked.items() if (new := value()) != self._guarded[key]}
        if not (encoded or values):
            if conditions and conditions.changed_scopes:
                with self._redis.pipeline() as pipe:
                    write_blocks(pipe, conditions)
                    pipe.execute()
            return []
        changes = [Change(self._replaced.get(n) or decode(self._raw[n], Run), self._runs[n]) for n in encoded]
        held, kept = _claims(change.before for change in changes), _claims(change.after for change in changes)
        released, taken = held - kept, kept - held
        expected = self._guarded | {keys.run(number): self._raw[number] for number in encoded}
        locks = [keys.lock(claim.machine) for claim in released | taken]
        revived = {after.campaign for before, after in changes if not _is_over(after) and _is_over(before)}
        watched = compared = [*expected, *locks]
        if self._watched_whole:
            watched = [*self._guarded, *locks, keys.revision(self._watched_whole.name)]
        with self._redis.pipeline() as pipe:
            try:
                pipe.watch(*watched)
                found = dict(zip(compared, pipe.mget(compared), strict=True))
                if any(found[key] != value for key, value in expected.items()):
                    raise ConflictError
                reopened = _watch_campaigns(pipe, revived) if revived else []
                pipe.multi()
                _move_locks(pipe, found, released, taken)
                _write(pipe, values | {keys.run(number): raw for number, raw in encoded.items()})
                if changes:
                    _write_derived(pipe, changes)
                if conditions:
                    write_blocks(pipe, conditions)
                for campaign in reopened:
                    pipe.hset(keys.CAMPAIGNS, campaign.name, encode(replace(campaign, finished_at=None)))
                pipe.execute()
            except WatchError:
                raise ConflictError from None
        return changes


def _write(pipe: Client, values: dict[str, bytes | None]) -> None:
    if kept := {key: value for key, value in values.items() if value is not None}:
        pipe.mset(kept)
    for key in values.keys() - kept.keys():
        pipe.delete(key)


def _watch_campaigns(pipe: Client, names: Iterable[str]) -> list[Campaign]:
    pipe.watch(keys.CAMPAIGNS)
    return [decode(raw, Campaign) for raw in pipe.hmget(keys.CAMPAIGNS, list(names)) if raw]


def _is_over(run: Run) -> bool:
    return run.state is State.FINISHED and not run.is_active


def _claims(runs: Iterable[Run]) -> set[Claim]:
    return {
        Claim(attempt.claim, attempt.hfr_id, run.spec.node, run.wants_reservation, run.may_release)
        for run in runs
        if (attempt := run.current) and attempt.claim
    }


def write_locks(pipe: Client, runs: Iterable[Run]) -> None:
    """Into a store that has none."""
    claims = _claims(runs)
    _move_locks(pipe, {keys.lock(claim.machine): None for claim in claims}, set(), claims)


def _move_locks(pipe: Client, owners: dict[str, bytes | None], released: set[Claim], taken: set[Claim]) -> None:
    for claim in released:
        if owners[lock := keys.lock(claim.machine)] == claim.hfr_id.encode():
            owners[lock] = None
            pipe.delete(lock).hdel(keys.WANTED, claim.machine).srem(keys.RELEASABLE, claim.machine)
    for claim in taken:
        if owners[lock := keys.lock(claim.machine)] is not None:
            raise ConflictError
        owners[lock] = claim.hfr_id.encode()
        pipe.set(lock, claim.hfr_id).incr(keys.turn(claim.node))
        if claim.is_real:
            pipe.hset(keys.WANTED, claim.machine, claim.hfr_id)
        if claim.is_releasable:
            pipe.sadd(keys.RELEASABLE, claim.machine)
    if any(claim.is_real for claim in released | taken):
        wake_watcher(pipe)


def _write_derived(pipe: Client, changes: list[Change]) -> None:
    indexes = IndexWriter(pipe)
    for change in changes:
        indexes.update(*change)
    indexes.flush()
    if len(changes) > _MOST_TOLD:
        announce_bulk(pipe, len(changes))
        return
    for change in changes:
        entry = {"run": change.after.number, "name": change.after.name, "events": encode(change.events)}
        pipe.xadd(keys.CHANGES, entry, maxlen=RECENT_CHANGES)


def announce_bulk(pipe: Client, count: int) -> None:
    """Tells the feed's readers that runs have come, gone or changed, without saying which."""
    pipe.xadd(keys.CHANGES, {"runs": count}, maxlen=RECENT_CHANGES)


def write_blocks(pipe: Client, conditions: Conditions) -> None:
    for scope in conditions.changed_scopes:
        if block := conditions.blocks.get(scope):
            pipe.hset(keys.BLOCKS, scope, encode(block))
        else:
            pipe.hdel(keys.BLOCKS, scope)
            if any(kind.stops_requests and kind.scope() == scope for kind in BlockKind):
                pipe.set(keys.RECOVERED_AT, conditions.recovered_at)


def wake_watcher(pipe: Client) -> None:
    pipe.lpush(keys.WATCHER_WAKE, 1).ltrim(keys.WATCHER_WAKE, 0, 0)
