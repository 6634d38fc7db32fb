"""What an operator can do to a run. Each returns whether the run is now as asked, so asking twice does no harm."""

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import actions, collecting, offers, states
from hfr_celery.core.model.attempts import SPARING_CLEANUP, STOPPING_ALL, Stop, StopKind
from hfr_celery.core.model.runs import EarlierResult, Run, State
from hfr_celery.core.model.wishes import Wish


def cancel(run: Run, conditions: Conditions, *, rerun: bool = False, why: str = "") -> bool:
    because = f": {why}" if why else ""
    reason = f"cancelled by the operator{because}"
    if run.state is State.QUEUED and not rerun:
        states.drop(run, conditions.now, reason)
        return True
    attempt = run.current
    if rerun and not attempt:
        return False
    for stage in offers.working_stages(run):
        stage.cancels = SPARING_CLEANUP
    if not attempt:
        return bool(offers.cleaning_stages(run)) or collecting.give_up(run, conditions.now, reason)
    if attempt.stop and attempt.is_cancelled and attempt.stop.rerun == rerun:
        return True
    attempt.stop = attempt.stop or Stop(StopKind.OPERATOR, reason)
    attempt.stop.kind, attempt.stop.rerun = StopKind.OPERATOR, rerun
    attempt.stop.reason = reason if why else attempt.stop.reason
    states.note(
        run, conditions.now, f"the operator asked to cancel it{' and run it again' if rerun else ''}{because}", attempt
    )
    actions.end_locally(run, conditions)
    return True


def stop_cleanup(run: Run, conditions: Conditions) -> bool:
    """End the steps that a cancel has spared."""
    stages = offers.cleaning_stages(run)
    if any(stage.cancels < STOPPING_ALL for stage in stages):
        states.note(run, conditions.now, "the operator stopped its clean-up")
    for stage in stages:
        stage.cancels = STOPPING_ALL
    return bool(stages)


def put_back(run: Run, conditions: Conditions) -> bool:
    """For a run whose machine HFR reserves, when HFR is stopped before a worker or GitHub has taken it."""
    if not (attempt := run.current) or not run.spec.is_placed or attempt.sent_at is not None:
        return False
    attempt.stop = attempt.stop or Stop(StopKind.SHUTDOWN, "HFR was stopped", rerun=True)
    actions.end_locally(run, conditions)
    return True


def retry(run: Run, conditions: Conditions, *, wish: Wish | None = None) -> bool:
    """`wish` takes the place of its entry's."""
    if run.state is not State.FINISHED or run.excluded:
        return False
    if (attempt := run.deciding_attempt) and run.conclusion:
        run.earlier = EarlierResult(attempt.hfr_id, run.conclusion)
    states.requeue(run, conditions.now, "retried by the operator")
    run.re_runs, run.retry_wish = 0, wish
    return True


def set_prio(run: Run, conditions: Conditions, *, prio: int) -> bool:
    if run.state is State.FINISHED:
        return False
    if run.prio != prio or run.put_first_at is not None:
        states.note(run, conditions.now, f"priority changed from {run.prio} to {prio}")
        run.prio, run.put_first_at = prio, None
    return True


def put_first(run: Run, conditions: Conditions) -> bool:
    if run.state is not State.QUEUED:
        return False
    states.note(run, conditions.now, "put first by the operator")
    run.put_first_at = conditions.now
    return True


def set_paused(run: Run, conditions: Conditions, *, paused: bool) -> bool:
    """A paused run keeps its place in the queue, and is passed over."""
    if run.state is State.FINISHED:
        return False
    if run.paused != paused:
        states.note(run, conditions.now, "paused by the operator" if paused else "resumed by the operator")
        run.paused = paused
    return True
