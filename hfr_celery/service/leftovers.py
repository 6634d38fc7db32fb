"""Has the reservations of HFR's own dead jobs removed."""

import logging
from collections.abc import Mapping

from hfr_celery.core import leftovers
from hfr_celery.core.blocks import Conditions
from hfr_celery.core.errands import REMOVAL_TIME, Removal
from hfr_celery.core.leftovers import EndedJob
from hfr_celery.core.machines import Machine
from hfr_celery.service import github_health
from hfr_celery.service.context import Context
from hfr_celery.store.connection import Store

log = logging.getLogger(__name__)


def to_check(store: Store, machines: Mapping[str, Machine], at: Conditions) -> dict[str, tuple[int, EndedJob]]:
    """Those that are ripe for removal, and those whose job has come back to life."""
    return {
        name: (github_id, job)
        for name, (github_id, job) in store.lab.ended_jobs_on(machines).items()
        if job.dead_since is None or leftovers.is_ripe(machines[name], job, at.policy.settle_time, at.now)
    }


def clear(context: Context) -> None:
    store = context.store
    at, machines = store.control.conditions(), store.lab.machines(store.lab.layout().on_machine)
    for name, (github_id, job) in to_check(store, machines, at).items():
        try:
            reading = github_health.read_run(context, github_id)
        except github_health.FAILURES as error:
            if github_health.note_failure(context, error):
                continue
            return
        now, reservation = store.control.now(), machines[name].reservation
        if (fresh := leftovers.reread(job, reading.run if reading else None, now)) != job:
            store.lab.set_ended_job(github_id, fresh)
        elif reservation and job.dead_since is not None:
            log.info("%s is still reserved by our ended job %d", name, github_id)
            store.orders.remove(name, Removal(reservation, now + REMOVAL_TIME))
