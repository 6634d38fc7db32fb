"""What GitHub's and the lab's reports about a dispatched attempt mean for its run."""

from hfr_celery.core import states
from hfr_celery.core.blocks import Conditions
from hfr_celery.core.lab import Lab
from hfr_celery.core.machines import Sighting
from hfr_celery.core.records import Stopwatch
from hfr_celery.core.runs import Attempt, Conclusion, Run, State, Trouble, WorkflowRun
from hfr_celery.core.verdicts import of_conclusion


def credit(run: Run, attempt: Attempt, sighting: Sighting, lab: Lab, now: float) -> None:
    """The attempt's job was seen on a machine, whichever one it had claimed."""
    if attempt.ended_at is not None:
        return
    attempt.claim, attempt.machine, attempt.released_at = None, sighting.machine, sighting.until
    if sighting.machine in lab.on_machine:
        attempt.testbed = lab.testbed_name(sighting.machine, run.spec.node)
    if attempt is run.current and run.state is State.STARTED:
        _begin_running(run, attempt, now, f"seen on {attempt.testbed}")


def reported(run: Run, attempt: Attempt, report: WorkflowRun, etag: str, at: Conditions) -> None:
    if attempt.ended_at is not None:
        return
    attempt.github, attempt.etag, attempt.denials, attempt.read_after = report, etag, 0, at.now
    attempt.trouble = None
    if report.is_completed:
        attempt.is_dead = True
        _completed(run, attempt, report, at)
        return
    on_slot = at.policy.slots_of(run.spec.node) is not None
    if on_slot and attempt is run.current and run.state is State.STARTED and report.status == "in_progress":
        _begin_running(run, attempt, at.now, "GitHub reports it in progress")
    _press_cancel(run, attempt, at)


def denied(run: Run, attempt: Attempt, at: Conditions) -> None:
    """A working GitHub knows no such run: it is too new to show, or was deleted."""
    if attempt.ended_at is not None:
        return
    attempt.read_after, attempt.trouble = at.now, None
    if at.now - (attempt.sent_at or attempt.started_at) >= at.policy.settle_time:
        attempt.denials += 1
    if attempt.denials > at.policy.max_denials:
        attempt.is_dead = True
        _give_up(run, attempt, at, f"GitHub denied knowing the run on {attempt.denials} ticks in a row")


def request_failed(run: Run, attempt: Attempt, at: Conditions, message: str) -> None:
    """It counts against nothing, but a run that is to be cancelled can still be given up."""
    if attempt.ended_at is None:
        attempt.trouble = Trouble(attempt.trouble.since if attempt.trouble else at.now, message)
        _press_cancel(run, attempt, at)


def cancel_answered(run: Run, attempt: Attempt, forcing: bool, accepted: bool, now: float) -> None:
    stop = attempt.stop
    if stop is None or stop.forcing != forcing or attempt.ended_at is not None:
        return
    if stop.asked_at is None:
        stop.answered_for.look(now, None)
        states.note(run, now, f"asked GitHub to {'force-cancel' if forcing else 'cancel'}: {stop.reason}", attempt)
    stop.asked_at, stop.accepted = now, accepted


def _begin_running(run: Run, attempt: Attempt, now: float, reason: str) -> None:
    stop = attempt.stop
    if stop and stop.rerun is None and not (stop.accepted or stop.forcing):
        attempt.stop = None  # it was for waiting too long, and GitHub has not taken it
    states.move(run, State.RUNNING, now, reason)


def _press_cancel(run: Run, attempt: Attempt, at: Conditions) -> None:
    """A run that goes on after a cancel is force-cancelled, and one that goes on after that is given up."""
    stop = attempt.stop
    if not stop or stop.asked_at is None or stop.answered_for.look(at.now, at.github_up_since) < at.policy.settle_time:
        return
    if stop.forcing:
        _give_up(run, attempt, at, "given up: it goes on after a cancel and a force-cancel")
    else:
        stop.forcing, stop.asked_at, stop.accepted, stop.answered_for = True, None, False, Stopwatch()


def _completed(run: Run, attempt: Attempt, report: WorkflowRun, at: Conditions) -> None:
    reason = f"GitHub reports {report.conclusion or 'no conclusion'}"
    if attempt is not run.current:
        _end_stray(run, attempt, at.now, reason)
    elif report.conclusion == "cancelled":
        states.cancel(run, at.policy, at.now, reason)
    else:
        verdict = of_conclusion(report.conclusion, at.policy.verdict_on_error)
        states.finish(run, Conclusion.SUCCESS, verdict, at.now, reason)


def _give_up(run: Run, attempt: Attempt, at: Conditions, reason: str) -> None:
    if attempt is run.current:
        states.finish(run, Conclusion.GHA_FAILURE, at.policy.verdict_on_error, at.now, reason)
    else:
        _end_stray(run, attempt, at.now, reason)


def _end_stray(run: Run, stray: Attempt, now: float, reason: str) -> None:
    stray.ended_at = now
    states.note(run, now, f"the surplus run: {reason}", stray)
