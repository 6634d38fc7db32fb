"""What GitHub's and the lab's reports about a dispatched attempt mean for its run."""

from hfr_celery.core.blocking import failures
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import states
from hfr_celery.core.model.lab import Lab, is_hostless
from hfr_celery.core.model.machines import Sighting
from hfr_celery.core.model.records import Stopwatch
from hfr_celery.core.model.runs import Attempt, Conclusion, Run, State, StopKind, Trouble, WorkflowRun
from hfr_celery.core.model.verdicts import of_conclusion


def record_sighting(run: Run, attempt: Attempt, sighting: Sighting, lab: Lab, now: float) -> None:
    """The attempt's job was seen on a machine, whichever one it had claimed."""
    if attempt.ended_at is not None:
        return
    attempt.claim, attempt.machine, attempt.released_at = None, sighting.machine, sighting.until
    if sighting.machine in lab.on_machine:
        attempt.testbed = lab.testbed_name(sighting.machine, run.spec.node)
    if attempt is run.current and run.state is State.STARTED:
        _begin_running(run, attempt, now, f"seen on {attempt.testbed}")


def reported(run: Run, attempt: Attempt, report: WorkflowRun, etag: str, conditions: Conditions) -> None:
    if attempt.ended_at is not None:
        return
    if not attempt.was_seen:
        failures.run_was_seen(conditions)
    attempt.github, attempt.etag, attempt.denials, attempt.read_after = report, etag, 0, conditions.now
    attempt.trouble = None
    if report.is_completed:
        attempt.is_dead = True
        _completed(run, attempt, report, conditions)
        return
    on_slot = conditions.slots_of(run.spec.node) is not None
    is_unseen = on_slot or is_hostless(attempt.claim or "")  # no reservation will show that its job has landed
    if is_unseen and attempt is run.current and run.state is State.STARTED and report.status == "in_progress":
        attempt.machine = attempt.claim
        _begin_running(run, attempt, conditions.now, "GitHub reports it in progress")
    _press_cancel(run, attempt, conditions)


def denied(run: Run, attempt: Attempt, conditions: Conditions) -> None:
    """A working GitHub knows no such run: it is too new to show, or was deleted."""
    if attempt.ended_at is not None:
        return
    attempt.read_after, attempt.trouble = conditions.now, None
    if conditions.now - (attempt.sent_at or attempt.started_at) >= conditions.policy.settle_time:
        attempt.denials += 1
    if attempt.denials > conditions.policy.max_denials:
        attempt.is_dead = True
        if attempt.accepted and not attempt.was_seen:
            failures.run_was_lost(conditions)
        _give_up(run, attempt, conditions, f"GitHub denied knowing the run on {attempt.denials} ticks in a row")


def request_failed(run: Run, attempt: Attempt, conditions: Conditions, message: str) -> None:
    """It counts against nothing, but a run that is to be cancelled can still be given up."""
    if attempt.ended_at is None:
        attempt.trouble = Trouble(attempt.trouble.since if attempt.trouble else conditions.now, message)
        _press_cancel(run, attempt, conditions)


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
    if stop and stop.kind is StopKind.WAITED_TOO_LONG and not (stop.accepted or stop.forcing):
        attempt.stop = None  # the wait is over, and GitHub has not taken the cancel
    states.move(run, State.RUNNING, now, reason)


def _press_cancel(run: Run, attempt: Attempt, conditions: Conditions) -> None:
    """A run that goes on after a cancel is force-cancelled, and one that goes on after that is given up."""
    stop = attempt.stop
    if (
        not stop
        or stop.asked_at is None
        or stop.answered_for.look(conditions.now, conditions.github_up_since) < conditions.policy.settle_time
    ):
        return
    if stop.forcing:
        _give_up(run, attempt, conditions, "given up: it goes on after a cancel and a force-cancel")
    else:
        stop.forcing, stop.asked_at, stop.accepted, stop.answered_for = True, None, False, Stopwatch()


def _completed(run: Run, attempt: Attempt, report: WorkflowRun, conditions: Conditions) -> None:
    reason = f"GitHub reports {report.conclusion or 'no conclusion'}"
    if attempt is not run.current:
        _end_stray(run, attempt, conditions.now, reason)
    elif report.conclusion == "cancelled":
        states.cancel(run, conditions.policy, conditions.now, reason)
    else:
        verdict = of_conclusion(report.conclusion, conditions.policy.verdict_on_error)
        states.finish(run, Conclusion.SUCCESS, verdict, conditions.now, reason)


def _give_up(run: Run, attempt: Attempt, conditions: Conditions, reason: str) -> None:
    if attempt is run.current:
        states.finish(run, Conclusion.GHA_FAILURE, conditions.policy.verdict_on_error, conditions.now, reason)
    else:
        _end_stray(run, attempt, conditions.now, reason)


def _end_stray(run: Run, stray: Attempt, now: float, reason: str) -> None:
    stray.ended_at = now
    states.note(run, now, f"the surplus run: {reason}", stray)
