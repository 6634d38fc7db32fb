"""Has the reservations of HFR's own dead jobs removed."""

import logging
from collections.abc import Mapping

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.placement import leftovers
from hfr_celery.core.placement.leftovers import EndedJob
from hfr_celery.core.placement.orders import REMOVAL_TIME, Removal
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.store.connection import Store

log = logging.getLogger(__name__)


def to_check(store: Store, machines: Mapping[str, Machine], conditions: Conditions) -> dict[str, tuple[int, EndedJob]]:
    """The machines whose leftover reservation is due for a fresh read of its job, each with that job and its id."""
    return {
        name: (github_id, job)
        for name, (github_id, job) in store.lab.ended_jobs_on(machines).items()
        if leftovers.needs_reread(machines[name], job, conditions.policy.settle_time, conditions.now)
    }


def clear(context: ServiceContext) -> None:
    store = context.store
    conditions, machines = store.control.conditions(), store.lab.machines(store.lab.layout().on_machine)
    for name, (github_id, job) in to_check(store, machines, conditions).items():
        try:
            reading = availability.read_run(context, github_id)
        except availability.FAILURES as error:
            if availability.note_failure(context, error):
                continue
            return
        now, reservation = store.control.now(), machines[name].reservation
        if (fresh := leftovers.reread(job, reading.run if reading else None, now)) != job:
            store.lab.set_ended_job(github_id, fresh)
        elif reservation and job.dead_since is not None:
            log.info("%s is still reserved by our ended job %d", name, github_id)
            store.orders.remove(name, Removal(reservation, now + REMOVAL_TIME))
