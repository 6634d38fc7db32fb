"""The slow part of management, kept away from the scheduler: stalls, the forecast, notifications and tidying."""

import zlib

from hfr_celery.core.blocking import stalls
from hfr_celery.service.campaigns import keeping
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control.candidates import candidates_for
from hfr_celery.service.monitor import notifications
from hfr_celery.service.queries import forecasting

_RUNS_FORECAST_PER_SECOND = 100  # on average, which keeps the forecast near 1% of a core


def monitor(context: ServiceContext) -> None:
    store = context.store
    _note_stalls(context)
    if under_way := [campaign for campaign in store.campaigns.live() if not campaign.is_over]:
        period = (store.runs.tally().total + 1) / _RUNS_FORECAST_PER_SECOND
        # A campaign's record changes with its plans, and that calls for a new forecast at once.
        if store.control.once_per(f"forecast {zlib.crc32(repr(under_way).encode())}", period):
            store.notices.set_forecasts(forecasting.forecast(store).by_campaign)
    notifications.notify(context)
    keeping.tidy(context, notifications.untold(context))


def _note_stalls(context: ServiceContext) -> None:
    store = context.store
    conditions, earlier = store.control.conditions(), store.notices.stalls()
    queues = list(store.runs.lengths(store.runs.open_queues()))
    candidates = candidates_for(store, {queue.node: 1 for queue in queues}, conditions)
    workload = stalls.Workload(
        active=list(store.runs.each(store.runs.active())),
        queues=queues,
        startable={candidate.node for candidate in candidates},
        machines=store.lab.machines(conditions.lab.on_machine),
        held=set(store.orders.holds()),
        is_write_booked=store.control.is_write_booked(),
    )
    if (found := stalls.stalls(earlier, workload, conditions)) != earlier:
        store.notices.set_stalls(found)
