"""Joins what Redis, the backup and the archive know of each campaign."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec import DecodeError
from msgspec.structs import replace

from hfr_celery.core.lifecycle import recovering
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Run
from hfr_celery.errors import HfrError
from hfr_celery.store import keys
from hfr_celery.store.archive import Archive
from hfr_celery.store.backups import Backup, SavedCampaign
from hfr_celery.store.campaigns import campaigns_in
from hfr_celery.store.codec import Client, decode, in_chunks


class MendedCampaign(NamedTuple):
    campaign: Campaign
    runs: list[Run]
    programs: dict[str, str]


class Mending:
    """Reads, and changes nothing. Its mappings are by campaign id."""

    def __init__(self, redis: Client, archive: Archive, backup: Backup | None, *, is_backup_ahead: bool) -> None:
        self._archive, self._is_backup_ahead = archive, is_backup_ahead
        self._live = {campaign.id: campaign for campaign in campaigns_in(redis.hgetall(keys.CAMPAIGNS))}
        self._listed = {key: list(map(int, redis.zrange(keys.runs(c.name), 0, -1))) for key, c in self._live.items()}
        self._stored = {key: _readable_runs(redis, numbers) for key, numbers in self._listed.items()}
        self._mended = {key: MendedCampaign(c, list(self._stored[key].values()), {}) for key, c in self._live.items()}
        self._kept: dict[str, Campaign] = {}
        self._deleted: dict[str, str] = {}
        self.outdated: list[tuple[Campaign, list[Run]]] = []  # Redis has them, but they were kept or deleted since
        if backup:
            self._join(backup)

    @property
    def campaigns(self) -> list[MendedCampaign]:
        """All that Redis is to hold."""
        return list(self._mended.values())

    @property
    def runs(self) -> list[Run]:
        return [run for each in self._mended.values() for run in each.runs]

    @property
    def lost(self) -> set[int]:
        """The numbers of the runs of which nothing is left."""
        return {number for numbers in self._listed.values() for number in numbers} - {run.number for run in self.runs}

    @property
    def restored(self) -> int:
        """How many runs do not come from Redis."""
        runs = ((self._stored.get(key, {}), run) for key, each in self._mended.items() for run in each.runs)
        return sum(run is not stored.get(run.number) for stored, run in runs)

    @property
    def restored_plans(self) -> list[str]:
        """The fingerprints in the campaigns that were gone altogether."""
        return [plan for key, each in self._mended.items() if key not in self._live for plan in each.campaign.plans]

    def _join(self, backup: Backup) -> None:
        if self._is_backup_ahead:
            self._deleted = backup.decisions.hashes.get(keys.DELETED, {})
            with suppress(HfrError):  # an archive that cannot be used has its own alert, and must not stop the repair
                self._kept = {campaign.id: campaign for campaign, _ in self._archive.listed()}
        names = {saved.campaign.id: saved.campaign.name for saved, _ in backup.campaigns}
        # These go first, since a campaign of the backup may have taken the name of one.
        for key in [key for key, campaign in self._live.items() if names.get(key) != campaign.name]:
            self._drop_if_ended(key)
        for saved, records in backup.campaigns:
            if each := self._with_backup(saved, list(_decoded(records))):
                self._mended[saved.campaign.id] = each
                self._drop_if_ended(saved.campaign.id)

    def _with_backup(self, saved: SavedCampaign, runs: list[Run]) -> MendedCampaign | None:
        """None for a campaign that has rightly left Redis, or whose name or numbers another has taken."""
        key, is_ahead = saved.campaign.id, self._is_backup_ahead
        if key not in self._live:
            is_displaced = any(saved.campaign.name == other.name for other in self._live.values()) or any(
                run.number in others for others in self._stored.values() for run in runs
            )
            if is_displaced or not is_ahead:
                return None
        campaign = replace(saved.campaign, applying_since=None) if is_ahead else self._live[key]
        merged = recovering.merged(self._stored.get(key, {}), runs, is_backup_ahead=is_ahead)
        return MendedCampaign(campaign, merged, saved.programs)

    def _drop_if_ended(self, key: str) -> None:
        """Unless it has been opened again."""
        each = self._mended[key]
        if key not in self._deleted:
            if key not in self._kept:
                return
            if runs := recovering.beyond_copy(each.runs, self._archive.runs(self._kept[key])):
                self._mended[key] = each._replace(runs=runs)
                return
        del self._mended[key]
        if key in self._live:
            self.outdated.append((self._live.pop(key), list(self._stored.pop(key).values())))
            del self._listed[key]


def _readable_runs(redis: Client, numbers: list[int]) -> dict[int, Run]:
    return {run.number: run for chunk in in_chunks(numbers) for run in _decoded(redis.mget(list(map(keys.run, chunk))))}


def _decoded(records: Iterable[bytes | None]) -> Iterable[Run]:
    for raw in filter(None, records):
        with suppress(DecodeError):
            yield decode(raw, Run)
