"""Brings kept campaigns back into Redis."""

from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries.campaigns import find_campaign


def load(context: ServiceContext, name: str) -> None:
    """So that it can be changed. A name that is not a kept campaign's is passed over."""
    if (reader := find_campaign(context, name)) and not reader.is_live:
        _load(context, reader.campaign)


def load_last(context: ServiceContext) -> None:
    """For when Redis may have let go of its only campaign: `hfr wait` and the exports look for the last one there."""
    if not context.store.campaigns.live() and (last := context.archive.last()):
        _load(context, last.campaign)


def _load(context: ServiceContext, campaign: Campaign) -> None:
    context.store.keeping.load(context.archive.contents(campaign), context.store.control.now())
