"""After a stop, GitHub's clock tells whether Redis's was set forward meanwhile, which a restarted host cannot."""

from contextlib import suppress

from hfr_celery.core.lifecycle import recovering
from hfr_celery.errors import HfrError
from hfr_celery.service.context import ServiceContext

_TOLERANCE = 600  # seconds; GitHub can take minutes to create a run


def check_after_stop(context: ServiceContext) -> None:
    """To be called before a control worker acts, since its first tick takes the time as it finds it."""
    store, conditions = context.store, context.store.control.conditions()
    if conditions.now - conditions.ticked_at <= _TOLERANCE:
        return
    if (lead := recovering.lead_over_github(store.runs.each(store.runs.active()))) is None:
        return
    with suppress(HfrError):  # the stop is then taken to be as long as it seems
        newest = next(context.github.runs_of_last(0), None)
        if newest and (created := recovering.created_at(newest.run)):
            true_time = created + newest.age + lead
            if conditions.now - true_time > _TOLERANCE:
                store.clock.set_back(true_time)
