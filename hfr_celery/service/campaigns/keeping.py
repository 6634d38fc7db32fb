"""Moves finished campaigns from Redis to the archive, and deletes them on request."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hfr_celery import wording
from hfr_celery.core.campaigns import finishing, naming
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.errors import HfrError, InputError
from hfr_celery.service.campaigns import loading
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.queries import timeline
from hfr_celery.service.queries.campaigns import CampaignReader, read_campaign
from hfr_celery.store.archive import Contents
from hfr_celery.store.vault import Vault

log = logging.getLogger(__name__)

_TOPIC = "archive"
_PATIENCE, _LEASE = 15, 10  # seconds


def keep_copy(context: ServiceContext, campaign: Campaign) -> bool:
    """Writes a finished campaign to the archive. If that fails, an alert says so and Redis goes on holding it."""
    store = context.store
    try:
        context.archive.put(store.keeping.contents(campaign), timeline.machine_use(context, campaign))
    except HfrError as error:
        if _TOPIC not in store.notices.problems():
            log.warning("%s", error)
        store.notices.set_problem(_TOPIC, f"{error}. Redis holds finished campaigns until HFR can write there")
        return False
    store.notices.set_problem(_TOPIC, None)
    return True


def tidy(context: ServiceContext, untold: set[str]) -> None:
    """Frees Redis of the finished campaigns that are not current, but for those whose end is still `untold`."""
    store = context.store
    if not any(campaign.is_over for campaign in store.campaigns.live()):
        return
    with store.control.exclusive(_TOPIC, lease=_LEASE) as alone:
        live = store.campaigns.live() if alone else []
        leaving = [c for c in finishing.to_unload(live, store.control.now()) if c.name not in untold]
        for campaign in live:
            if campaign.is_over and _has_fresh_copy(context, campaign) and campaign in leaving:
                store.keeping.unload(campaign, is_kept=True)


def is_taken(context: ServiceContext, name: str) -> bool:
    campaigns = context.store.campaigns
    return bool(campaigns.get(name) or campaigns.was_kept(name) or context.archive.named(name))


def finished_campaign(context: ServiceContext, name: str) -> CampaignReader:
    reader = read_campaign(context, name)
    if finishing.have_runs_ended(reader.campaign, reader.tally()):
        raise InputError(f"the campaign '{name}' has yet to be finished by a worker; `hfr run` or `hfr serve` does it")
    if not reader.campaign.is_over:
        raise InputError(f"the campaign '{name}' is under way; `hfr cancel --campaign {name} --all` ends it")
    return reader


def make_way(context: ServiceContext, name: str) -> str:
    """Gives a finished campaign another name, so that a new one can have this one. Returns that name."""
    with _finished(context, name) as (campaign, is_live):
        if is_live and not (
            _has_fresh_copy(context, campaign) and context.store.keeping.unload(campaign, is_kept=True)
        ):
            raise HfrError(f"the campaign '{name}' cannot be put away; see `hfr status`")
        other = naming.dated(name, wording.day(campaign.started_at), lambda other: is_taken(context, other))
        context.store.campaigns.set_kept(name, False)
        context.archive.rename(campaign, other)
        context.store.campaigns.set_kept(other, True)
    recovery.back_up_change(context)
    return other


def delete(context: ServiceContext, name: str) -> None:
    """The files go before the records that name them, so that a deletion that is cut short can be repeated."""
    store = context.store
    with _finished(context, name) as (campaign, is_live):
        contents = store.keeping.contents(campaign) if is_live else context.archive.contents(campaign)
        _delete_files(context.environment.state_dir, contents)
        if is_live and not store.keeping.unload(campaign, is_kept=False):
            raise HfrError(f"the campaign '{name}' was changed while it was being deleted")
        store.campaigns.note_deleted(campaign)
        context.archive.delete(campaign)
        loading.load_last(context)
    recovery.back_up_change(context)


@contextmanager
def _finished(context: ServiceContext, name: str) -> Iterator[tuple[Campaign, bool]]:
    """The campaign, and whether Redis holds it. Meanwhile no worker moves it."""
    recovery.restore_if_behind(context)
    with context.store.control.exclusive(_TOPIC, _PATIENCE, _LEASE) as alone:
        if alone is None:
            raise HfrError("a worker is busy with the kept campaigns; try again in a moment")
        reader = finished_campaign(context, name)
        yield reader.campaign, reader.is_live


def _has_fresh_copy(context: ServiceContext, campaign: Campaign) -> bool:
    """Makes one if the campaign has changed since its last."""
    campaigns = context.store.campaigns
    revision = campaigns.revision(campaign)
    if campaigns.kept_revision(campaign) == revision and context.archive.named(campaign.name):
        return True
    if campaigns.get(campaign.name) != campaign or not keep_copy(context, campaign):
        return False
    campaigns.set_kept_revision(campaign, revision)
    return True


def _delete_files(state_dir: Path, contents: Contents) -> None:
    attempts = [attempt for run in contents.runs for attempt in run.all_attempts()]
    owned = {attempt.hfr_id for attempt in attempts}
    folders = [folder for folder in (state_dir / "runs").glob("*") if folder.name in owned]
    for folder in [*folders, state_dir / "campaigns" / contents.campaign.id]:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    published = (stage.published for attempt in attempts for stage in attempt.stages.values())
    Vault(state_dir).discard([*contents.stored_programs(), *published])
