"""Putting back what Redis has forgotten, and making everything that is derived from runs anew."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec import DecodeError
from msgspec.structs import replace

from hfr_celery.core.lifecycle import recovering
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.doubts import Doubt
from hfr_celery.core.model.runs import Run, State
from hfr_celery.errors import HfrError
from hfr_celery.store import keys
from hfr_celery.store.archive import Archive
from hfr_celery.store.backups import Backup, SavedCampaign, Stamp
from hfr_celery.store.campaigns import campaigns_in, write_runs
from hfr_celery.store.codec import DAY, Client, decode, decode_optional, encode, in_chunks
from hfr_celery.store.indexes import derived_keys
from hfr_celery.store.keeping import Keeping
from hfr_celery.store.transactions import wake_watcher, write_locks


class Repair(NamedTuple):
    restored: int  # runs that came from the backup
    restored_plans: list[str]  # the fingerprints in the campaigns that were gone altogether
    outdated: int  # campaigns that were removed, since they are in the archive or deleted


class _MendedCampaign(NamedTuple):
    campaign: Campaign
    runs: list[Run]
    programs: dict[str, str]


def repair(
    redis: Client,
    keeping: Keeping,
    archive: Archive,
    stamp: Stamp | None,
    backup: Backup | None,
    *,
    is_backup_ahead: bool,
) -> Repair:
    """In one transaction, which leaves the doubt for GitHub's list to end."""

    def change(pipe: Client) -> Repair:
        live = {campaign.id: campaign for campaign in campaigns_in(pipe.hgetall(keys.CAMPAIGNS))}
        listed = {key: list(map(int, pipe.zrange(keys.runs(each.name), 0, -1))) for key, each in live.items()}
        stored = {key: _readable_runs(pipe, numbers) for key, numbers in listed.items()}
        mended = {key: _MendedCampaign(campaign, list(stored[key].values()), {}) for key, campaign in live.items()}
        outdated = []
        for key, runs in _ended_since(backup, archive, stored) if backup and is_backup_ahead else ():
            if runs is None:
                outdated.append(mended.pop(key))
                del live[key], listed[key], stored[key]
            else:
                mended[key] = mended[key]._replace(runs=runs)
        for saved, records in backup.campaigns if backup else ():
            if each := _with_backup(saved, list(_decoded(records)), live, stored, is_backup_ahead):
                mended[saved.campaign.id] = each
        runs = [run for each in mended.values() for run in each.runs]
        recovering.drop_double_claims(runs)
        lost = {number for numbers in listed.values() for number in numbers} - {run.number for run in runs}
        obsolete = [*derived_keys(pipe, [each.campaign for each in mended.values()]), *map(keys.run, lost)]
        serial, revision, doubt = pipe.mget(keys.SERIAL, keys.REVISION, keys.DOUBT)
        pipe.multi()
        for each in outdated:
            keeping.remove(pipe, each.campaign, each.runs)
        for chunk in in_chunks(obsolete):
            pipe.unlink(*chunk)
        pipe.set(keys.SERIAL, max([int(serial or 0), *(run.number for run in runs)]))
        pipe.set(keys.REVISION, max(int(revision or 0), stamp.revision if stamp else 0) + 1)
        for each in mended.values():
            _write_campaign(pipe, each)
        write_locks(pipe, runs)
        pipe.delete(keys.MACHINES, keys.WATCHER)  # so that a watcher takes the lease anew, and tells all that it sees
        wake_watcher(pipe)
        if backup and is_backup_ahead:
            _write_decisions(pipe, backup)
        if lost:
            pipe.sadd(keys.LOST_RUNS, *lost).expire(keys.LOST_RUNS, DAY)
        _note_repair(pipe, decode_optional(doubt, Doubt), stamp)
        restored = sum(run is not stored.get(key, {}).get(run.number) for key in mended for run in mended[key].runs)
        plans = [plan for key in mended.keys() - live.keys() for plan in mended[key].campaign.plans]
        return Repair(restored, plans, len(outdated))

    done: Repair = redis.transaction(change, keys.REVISION, keys.CAMPAIGNS, keys.DOUBT, value_from_callable=True)
    return done


def _readable_runs(pipe: Client, numbers: list[int]) -> dict[int, Run]:
    return {run.number: run for chunk in in_chunks(numbers) for run in _decoded(pipe.mget(list(map(keys.run, chunk))))}


def _decoded(records: Iterable[bytes | None]) -> Iterable[Run]:
    for raw in filter(None, records):
        with suppress(DecodeError):
            yield decode(raw, Run)


def _ended_since(
    backup: Backup, archive: Archive, stored: dict[str, dict[int, Run]]
) -> Iterator[tuple[str, list[Run] | None]]:
    """The ids of the campaigns that a rolled-back Redis has, and that have been kept or deleted since.

    Each comes with None, or with all its runs if it has been opened again after the loss.
    """
    ended = stored.keys() - {saved.campaign.id for saved, _ in backup.campaigns}
    deleted = ended & backup.decisions.hashes.get(keys.DELETED, {}).keys()
    yield from ((key, None) for key in deleted)
    with suppress(HfrError):  # an archive that cannot be used has its own alert, and must not stop the repair
        for campaign, _ in archive.listed():
            if campaign.id in ended - deleted:
                yield campaign.id, recovering.beyond_copy(stored[campaign.id], archive.runs(campaign))


def _with_backup(
    saved: SavedCampaign, runs: list[Run], live: dict[str, Campaign], stored: dict[str, dict[int, Run]], is_ahead: bool
) -> _MendedCampaign | None:
    """None for a campaign that has ended since, or whose name or numbers another has taken."""
    key = saved.campaign.id
    if key not in live:
        is_displaced = any(saved.campaign.name == other.name for other in live.values()) or any(
            run.number in others for others in stored.values() for run in runs
        )
        if is_displaced or not is_ahead or all(run.state is State.FINISHED and not run.is_active for run in runs):
            return None
    campaign = replace(saved.campaign, applying_since=None) if is_ahead else live[key]
    return _MendedCampaign(
        campaign, recovering.merged(stored.get(key, {}), runs, is_backup_ahead=is_ahead), saved.programs
    )


def _write_campaign(pipe: Client, mended: _MendedCampaign) -> None:
    name = mended.campaign.name
    pipe.hset(keys.CAMPAIGNS, name, encode(mended.campaign))
    write_runs(pipe, mended.runs)
    if mended.programs:
        pipe.hset(keys.programs(name), mapping=mended.programs)


def _write_decisions(pipe: Client, backup: Backup) -> None:
    """They are added to what Redis has. A hold or a pause too many is safe, and the operator sees it."""
    pipe.mset(backup.decisions.strings).delete(keys.KEPT)  # a name too many there could never be used again
    for key, fields in backup.decisions.hashes.items():
        if fields:
            pipe.hset(key, mapping=fields)
    for key, members in backup.decisions.sets.items():
        if members:
            pipe.sadd(key, *members)
    # The export files show these campaigns, and are not to be moved aside as an earlier one's.
    for saved, _ in backup.campaigns:
        pipe.hset(keys.EXPORTED, saved.campaign.id, -1)


def _note_repair(pipe: Client, doubt: Doubt | None, stamp: Stamp | None) -> None:
    if doubt:
        known_until = min(doubt.known_until or stamp.made_at, stamp.made_at) if stamp else None
        pipe.set(keys.DOUBT, encode(replace(doubt, is_damaged=False, known_until=known_until)))
