"""The slow part of management, kept away from the scheduler: the forecast, bad testbeds and notifications."""

import logging
import zlib

from hfr_celery.core.model.holds import Hold
from hfr_celery.core.placement import suspects
from hfr_celery.service.campaigns import keeping
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.monitor import notifications
from hfr_celery.service.queries import forecasting

log = logging.getLogger(__name__)

_RUNS_FORECAST_PER_SECOND = 100  # on average, which keeps the forecast near 1% of a core


def monitor(context: ServiceContext) -> None:
    store = context.store
    if under_way := [campaign for campaign in store.campaigns.live() if not campaign.is_over]:
        period = (store.runs.tally().total + 1) / _RUNS_FORECAST_PER_SECOND
        # A campaign's record changes with its plans, and that calls for a new forecast at once.
        if store.control.once_per(f"forecast {zlib.crc32(repr(under_way).encode())}", period):
            store.notices.set_forecasts(forecasting.forecast(store).by_campaign)
    _judge_machines(context)
    notifications.notify(context)
    keeping.tidy(context, notifications.untold(context))


def _judge_machines(context: ServiceContext) -> None:
    store = context.store
    latest = store.runs.results_on_machines(store.lab.layout().on_machine)
    streaks = {machine: streak for machine, results in latest.items() if (streak := suspects.failing_streak(results))}
    by_job = store.runs.results_of_jobs({result.job for streak in streaks.values() for result in streak})
    found = list(filter(None, (suspects.suspect(machine, streak, by_job) for machine, streak in streaks.items())))
    known = store.notices.suspects()
    if minutes := context.settings.auto_hold_minutes:
        now, holds = store.control.now(), store.orders.holds()
        judged = {(suspect.machine, suspect.latest_failure) for suspect in known}
        # After its hold, a machine gets another chance: only a new failure brings a new hold.
        for suspect in found:
            if (suspect.machine, suspect.latest_failure) not in judged and suspect.machine not in holds:
                log.warning("holding %s: %s", suspect.machine, suspect.reason)
                store.orders.hold(suspect.machine, Hold(f"automatic: {suspect.reason}", now, now + minutes * 60))
    if found != known:
        store.notices.set_suspects(found)
