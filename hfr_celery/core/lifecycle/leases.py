"""The lease under which a worker runs steps. Its times are shares of `Policy.lease_time`, from the last renewal:

0.25    the worker renews it
1       the tick begins to doubt it
1.25    the worker, by its own clock, stops the steps; what has not ended at 1.375 is killed
1.5     the tick takes it for lost, and the machine may go to another run
"""

from hfr_celery.core.model.runs import Stage

RENEWAL, WORKING_TIME, GRACE, DOUBT = 0.25, 1.25, 0.125, 0.5


def renew(stage: Stage, now: float) -> None:
    stage.renewed_at, stage.doubted_at = now, None


def is_lost(stage: Stage, lease_time: float, now: float) -> bool:
    """Only a second look can find it lost, so that the worker gets time to renew it after a Redis outage."""
    if not stage.worker or now - stage.renewed_at < lease_time:
        return False
    if stage.doubted_at is None:
        stage.doubted_at = now
    return now - stage.doubted_at >= DOUBT * lease_time
