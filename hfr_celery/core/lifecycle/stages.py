"""Steps within a campaign: who runs a stage, and what its end means for the run."""

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import leases, results, states
from hfr_celery.core.model.attempts import SPARING_CLEANUP, STOPPING_ALL, Attempt, Stage, Stop, StopKind
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Conclusion, Run
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.verdicts import Verdict


def due(run: Run) -> tuple[Attempt, StageName] | None:
    """A stage that no worker has taken."""
    untaken = ((attempt, name) for attempt in run.attempts for name, stage in attempt.open_stages if not stage.worker)
    return next(untaken, None)


def take(run: Run, worker: str, now: float) -> tuple[Attempt, StageName] | None:
    """`worker` is unique to one execution, so taking again with it gives the same stage."""
    taken = leased_to(run, worker) or due(run)
    if taken:
        attempt, name = taken
        attempt.stages[name].worker, attempt.stages[name].renewed_at = worker, now
        attempt.stages[name].taken_at = now
    return taken


def leased_to(run: Run, worker: str) -> tuple[Attempt, StageName] | None:
    leased = (
        (attempt, name) for attempt in run.attempts for name, stage in attempt.open_stages if stage.worker == worker
    )
    return next(leased, None)


def renew(run: Run, worker: str, now: float) -> bool:
    """Returns whether the worker still has the lease."""
    if leased := leased_to(run, worker):
        leases.renew(leased[0].stages[leased[1]], now)
    return leased is not None


def cancels_for(run: Run, worker: str) -> int:
    """How hard the worker is to stop, as a value of `Stage.cancels`."""
    if not (leased := leased_to(run, worker)):
        return STOPPING_ALL
    attempt, name = leased
    is_stopped = name is not StageName.AFTER and attempt.stop is not None
    return attempt.stages[name].cancels or (SPARING_CLEANUP if is_stopped else 0)


def time_is_up(run: Run, worker: str) -> None:
    if leased := leased_to(run, worker):
        leased[0].stop = leased[0].stop or Stop(StopKind.TIME_LIMIT, "its ReservationTime is up")


def lose_machine(run: Run, worker: str, how: str, now: float) -> None:
    """The experiment's reservation is gone. Even its NoStop steps must keep off what may be another's machine."""
    if (leased := leased_to(run, worker)) and not leased[0].no_result:
        attempt, name = leased
        attempt.stages[name].cancels = STOPPING_ALL
        results.record(run, attempt, Cause.MACHINE_LOST, f"its reservation of {attempt.testbed} {how}", now)


def hand_back(run: Run, worker: str, policy: Policy, now: float, why: str = "its worker was stopped") -> None:
    """The worker has stopped the steps for no fault of theirs. They start over later, and that uses up no re-run."""
    if not (leased := leased_to(run, worker)):
        return
    attempt, name = leased
    if name is StageName.AFTER:
        attempt.stages[name].worker = ""
        states.note(run, now, f"its after steps start over: {why}", attempt)
    else:
        attempt.stop = attempt.stop or Stop(StopKind.SHUTDOWN, why, rerun=True)
        states.cancel(run, policy, now, attempt.stop.reason)


def ended(run: Run, result: Stage, aborted: bool, policy: Policy, now: float) -> None:
    """`result` is the stage as its worker left it. One that has lost its lease is ignored."""
    if not (leased := leased_to(run, result.worker)):
        return
    attempt, name = leased
    result.taken_at, result.ended_at = attempt.stages[name].taken_at, now
    attempt.stages[name] = result
    reason = f"its {name} steps {'aborted' if aborted else 'ended'} with {result.verdict}"
    if name is StageName.AFTER or (name is StageName.BEFORE and not (aborted or attempt.stop)):
        states.note(run, now, reason, attempt)
    elif attempt.no_result:
        states.cancel(run, policy, now, attempt.no_result.reason, unasked=True)
    elif attempt.stop:
        states.cancel(run, policy, now, attempt.stop.reason)
    else:
        states.finish(run, Conclusion.SUCCESS, Verdict.NOT_SET, now, reason)


def lease_lapsed(run: Run, worker: str, policy: Policy, now: float) -> None:
    """The steps have stopped unfinished, since their worker is dead, frozen or cut off. They start over."""
    if not (leased := leased_to(run, worker)):
        return
    attempt, name = leased
    stage, reason = attempt.stages[name], f"the worker that ran its {name} steps is gone or was cut off"
    if name is not StageName.AFTER:
        states.cancel(run, policy, now, reason, unasked=True)
        return
    states.note(run, now, reason, attempt)
    stage.worker, stage.doubted_at, stage.workers_lost = "", None, stage.workers_lost + 1
    if stage.workers_lost > policy.max_re_runs:
        stage.ended_at, stage.verdict = now, policy.verdict_on_error


def check_leases(run: Run, conditions: Conditions) -> None:
    for stage in [stage for attempt in run.attempts for _, stage in attempt.open_stages]:
        if leases.is_lost(stage, conditions.policy.lease_time, conditions.now):
            lease_lapsed(run, stage.worker, conditions.policy, conditions.now)
