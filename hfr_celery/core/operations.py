"""What an operator can do to a run. Each returns whether it applied."""

from hfr_celery.core import agenda, states
from hfr_celery.core.blocks import Conditions
from hfr_celery.core.runs import Run, State, Stop


def cancel(run: Run, at: Conditions, *, rerun: bool = False) -> bool:
    reason = "cancelled by the operator"
    if run.state is State.QUEUED and not rerun:
        states.drop(run, at.now, reason)
        return True
    open_stages = [] if rerun and not run.current else [s for a in run.attempts for _, s in a.open_stages]
    for stage in open_stages:
        stage.cancels += 1
    if not (attempt := run.current):
        return bool(open_stages)
    attempt.stop = attempt.stop or Stop(reason)
    attempt.stop.rerun = rerun
    states.note(run, at.now, f"the operator asked to cancel it{' and run it again' if rerun else ''}", attempt)
    agenda.end_locally(run, at)
    return True


def put_back(run: Run, at: Conditions) -> bool:
    """For an experiment that has a machine, when HFR is stopped before a worker has taken it."""
    if not (attempt := run.current):
        return False
    attempt.stop = attempt.stop or Stop("HFR was stopped", rerun=True)
    agenda.end_locally(run, at)
    return True


def retry(run: Run, at: Conditions) -> bool:
    if run.state is not State.FINISHED:
        return False
    states.requeue(run, at.now, "retried by the operator")
    run.re_runs = 0
    return True


def set_prio(run: Run, at: Conditions, *, prio: int) -> bool:
    if run.state is State.FINISHED or run.prio == prio:
        return False
    states.note(run, at.now, f"priority changed from {run.prio} to {prio}")
    run.prio = prio
    return True


def set_paused(run: Run, at: Conditions, *, paused: bool) -> bool:
    """A paused run keeps its place in the queue, and is passed over."""
    if run.state is State.FINISHED or run.paused == paused:
        return False
    states.note(run, at.now, "paused by the operator" if paused else "resumed by the operator")
    run.paused = paused
    return True
