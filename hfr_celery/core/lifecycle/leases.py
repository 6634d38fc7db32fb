"""The lease under which a worker runs steps. Its times are shares of `Policy.lease_time`, from the last renewal:

0.25    the worker renews it
1       the tick begins to doubt it
1.25    the worker, by its own clock, stops the steps; what has not ended at 1.375 is killed
1.5     the tick takes it for lost, and the machine may go to another run
"""

from hfr_celery.core.model.attempts import Stage
from hfr_celery.core.model.health_checks import PendingCheck

RENEWAL, WORKING_TIME, GRACE, DOUBT = 0.25, 1.25, 0.125, 0.5


def renew(leased: Stage | PendingCheck, now: float) -> None:
    leased.renewed_at, leased.doubted_at = now, None


def is_lost(leased: Stage | PendingCheck, lease_time: float, now: float) -> bool:
    """Only a second look can find it lost, so that the worker gets time to renew it after a Redis outage."""
    if not leased.worker or now - leased.renewed_at < lease_time:
        return False
    if leased.doubted_at is None:
        leased.doubted_at = now
    return now - leased.doubted_at >= DOUBT * lease_time
