"""Reading any campaign in the same way, whether Redis holds it or the archive."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from hfr_celery.core.model.campaigns import OTHER_VALUES, Campaign, Progress, Tally
from hfr_celery.core.model.runs import Exclusion, Run
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.errors import HfrError, InputError
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.archive import Archive, ArchiveEntry
from hfr_celery.store.connection import Store
from hfr_celery.store.step_logs import StepLog


class CampaignReader(Protocol):
    campaign: Campaign
    is_live: bool  # Redis holds it

    def runs(self) -> Iterable[Run]:
        """By number, with the withdrawn and the superseded."""

    def tally(self) -> Tally: ...

    def step_log(self, hfr_id: str, stage: str) -> StepLog: ...


class LiveCampaign:
    is_live = True

    def __init__(self, store: Store, campaign: Campaign) -> None:
        self._store, self.campaign = store, campaign

    def runs(self) -> Iterable[Run]:
        return self._store.runs.all([self.campaign])

    def tally(self) -> Tally:
        return self._tally

    def step_log(self, hfr_id: str, stage: str) -> StepLog:
        return self._store.runs.step_logs.load(hfr_id, stage)

    @cached_property
    def _tally(self) -> Tally:
        return self._store.runs.tally([self.campaign])


class KeptCampaign:
    is_live = False

    def __init__(self, archive: Archive, listed: ArchiveEntry) -> None:
        self._archive, (self.campaign, self._tally) = archive, listed

    def runs(self) -> Iterable[Run]:
        return self._archive.runs(self.campaign)

    def tally(self) -> Tally:
        return self._tally

    def step_log(self, hfr_id: str, stage: str) -> StepLog:
        return self._archive.step_log(self.campaign, hfr_id, stage)


class CampaignView(Struct):
    name: str
    source: str
    params: dict[str, str]
    started_at: float
    finished_at: float | None
    deadline: float | None
    finished: bool
    verdict: Verdict
    progress: Progress
    withdrawn: int
    superseded: int
    with_other_values: int  # finished runs that count, although their values are not the campaign's


def campaign_view(reader: CampaignReader) -> CampaignView:
    campaign, tally = reader.campaign, reader.tally()
    return CampaignView(
        *(campaign.name, campaign.source, campaign.params, campaign.started_at, campaign.finished_at),
        *(campaign.deadline, campaign.is_over, tally.verdict, Progress.of(tally.overall)),
        withdrawn=tally.overall[Exclusion.WITHDRAWN],
        superseded=tally.overall[Exclusion.SUPERSEDED],
        with_other_values=tally.overall[OTHER_VALUES],
    )


def current_campaigns(store: Store) -> list[CampaignReader]:
    return [LiveCampaign(store, campaign) for campaign in store.campaigns.current()]


def read_campaigns(context: ServiceContext, name: str | None) -> list[CampaignReader]:
    """The named one. Without a name, those under way, or else the last, or none."""
    if name is not None:
        return [read_campaign(context, name)]
    if current := current_campaigns(context.store):
        return current
    last = context.archive.last()
    return [KeptCampaign(context.archive, last)] if last else []


def read_campaign(context: ServiceContext, name: str | None) -> CampaignReader:
    """The named one. Without a name, the one under way, or else the last."""
    if name is None:
        return only(read_campaigns(context, None))
    if found := find_campaign(context, name):
        return found
    from hfr_celery.config.validation import nearest

    names = [reader.campaign.name for reader in every_campaign(context)]
    raise InputError(f"there is no campaign '{name}'{nearest(name, names) or '; `hfr campaigns` lists them'}")


def find_campaign(context: ServiceContext, name: str) -> CampaignReader | None:
    """Redis comes first: a campaign enters the archive before it leaves Redis, and its copy there may be older."""
    if campaign := context.store.campaigns.get(name):
        return LiveCampaign(context.store, campaign)
    if listed := context.archive.named(name):
        return KeptCampaign(context.archive, listed)
    if context.store.campaigns.was_kept(name):
        advice = "set HFR_STATE_DIR to the workers' state folder, or restore that file"
        raise HfrError(f"the campaign '{name}' was kept, but is not in {context.archive.path}; {advice}")
    return None


def every_campaign(context: ServiceContext) -> list[CampaignReader]:
    """From the one that began first."""
    live = {campaign.id: LiveCampaign(context.store, campaign) for campaign in context.store.campaigns.live()}
    kept = (KeptCampaign(context.archive, found) for found in context.archive.listed() if found.campaign.id not in live)
    readers: list[CampaignReader] = [*kept, *live.values()]
    return sorted(readers, key=lambda reader: reader.campaign.started_at)


def runs_of(readers: Iterable[CampaignReader]) -> Iterator[Run]:
    """By number."""
    return heapq.merge(*(reader.runs() for reader in readers), key=lambda run: run.number)


def only(readers: Sequence[CampaignReader], way_to_choose: str = "--campaign") -> CampaignReader:
    if not readers:
        raise HfrError("there is no campaign yet; `hfr run` or `hfr submit` starts one")
    if len(readers) > 1:
        names = ", ".join(reader.campaign.name for reader in readers)
        raise InputError(f"{len(readers)} campaigns are under way ({names}); say which with {way_to_choose}")
    return readers[0]
