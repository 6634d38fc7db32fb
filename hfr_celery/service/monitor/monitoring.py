"""The slow part of management, kept away from the scheduler: the forecast and notifications."""

import zlib

from hfr_celery.service.campaigns import keeping
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.monitor import notifications
from hfr_celery.service.queries import forecasting

_RUNS_FORECAST_PER_SECOND = 100  # on average, which keeps the forecast near 1% of a core


def monitor(context: ServiceContext) -> None:
    store = context.store
    if under_way := [campaign for campaign in store.campaigns.live() if not campaign.is_over]:
        period = (store.runs.tally().total + 1) / _RUNS_FORECAST_PER_SECOND
        # A campaign's record changes with its plans, and that calls for a new forecast at once.
        if store.control.once_per(f"forecast {zlib.crc32(repr(under_way).encode())}", period):
            store.notices.set_forecasts(forecasting.forecast(store).by_campaign)
    notifications.notify(context)
    keeping.tidy(context, notifications.untold(context))
