"""Putting back what Redis has forgotten, and making everything that is derived from runs anew."""

from typing import NamedTuple

from msgspec.structs import replace

from hfr_celery.core.lifecycle import recovering
from hfr_celery.core.model.doubts import Doubt
from hfr_celery.store import keys
from hfr_celery.store.archive import Archive
from hfr_celery.store.backups import Backup, Stamp
from hfr_celery.store.campaigns import write_runs
from hfr_celery.store.codec import DAY, Client, decode_optional, encode, in_chunks
from hfr_celery.store.indexes import derived_keys
from hfr_celery.store.keeping import Keeping
from hfr_celery.store.mending import MendedCampaign, Mending
from hfr_celery.store.transactions import wake_watcher, write_locks


class Repair(NamedTuple):
    restored: int  # runs that came from the backup
    restored_plans: list[str]  # the fingerprints in the campaigns that were gone altogether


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
        mending = Mending(pipe, archive, backup, is_backup_ahead=is_backup_ahead)
        runs, lost = mending.runs, mending.lost
        recovering.drop_double_claims(runs)
        obsolete = [*derived_keys(pipe, [each.campaign for each in mending.campaigns]), *map(keys.run, lost)]
        serial, revision, doubt = pipe.mget(keys.SERIAL, keys.REVISION, keys.DOUBT)
        pipe.multi()
        for campaign, its_runs in mending.outdated:
            keeping.remove(pipe, campaign, its_runs)
        for chunk in in_chunks(obsolete):
            pipe.unlink(*chunk)
        last_numbers = [int(serial or 0), stamp.last_number if stamp else 0, *(run.number for run in runs)]
        pipe.set(keys.SERIAL, max(last_numbers))
        pipe.set(keys.REVISION, max(int(revision or 0), stamp.revision if stamp else 0) + 1)
        for each in mending.campaigns:
            _write_campaign(pipe, each)
        write_locks(pipe, runs)
        pipe.delete(keys.MACHINES, keys.WATCHER)  # so that a watcher takes the lease anew, and tells all that it sees
        wake_watcher(pipe)
        if backup and is_backup_ahead:
            _write_decisions(pipe, backup)
        if lost:
            pipe.sadd(keys.LOST_RUNS, *lost).expire(keys.LOST_RUNS, DAY)
        _note_repair(pipe, decode_optional(doubt, Doubt), stamp)
        return Repair(mending.restored, mending.restored_plans)

    done: Repair = redis.transaction(change, keys.REVISION, keys.CAMPAIGNS, keys.DOUBT, value_from_callable=True)
    return done


def _write_campaign(pipe: Client, mended: MendedCampaign) -> None:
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
