"""What GitHub's and the lab's reports about a dispatched attempt mean for its run."""

from collections.abc import Sequence
from typing import NamedTuple

from hfr_celery.core.blocking import failures
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import absences, assigned, cancellations, states
from hfr_celery.core.lifecycle.job_files import own_stays
from hfr_celery.core.model.attempts import Attempt, StopKind, Trouble, WorkflowRun
from hfr_celery.core.model.job_endings import JobEnding
from hfr_celery.core.model.lab import is_hostless
from hfr_celery.core.model.records import Stopwatch
from hfr_celery.core.model.runs import Conclusion, Run, State
from hfr_celery.core.model.stays import Stay, is_newer
from hfr_celery.core.model.verdicts import of_conclusion

_NOT_BEGUN = ("requested", "queued", "pending", "waiting")


class Reading(NamedTuple):
    """One read of an attempt's run, and what the lab had shown of its job by then."""

    report: WorkflowRun | None  # None: a working GitHub knows no such run
    etag: str
    ending: JobEnding | None
    stays: Sequence[Stay]
    after: float  # the attempt's `read_after` when the read began


def needs_ending(report: WorkflowRun) -> bool:
    return report.conclusion in ("failure", "cancelled", "timed_out")


def read(run: Run, attempt: Attempt, conditions: Conditions, reading: Reading) -> None:
    record_stays(run, attempt, own_stays(run, attempt, reading.stays, reading.report), conditions)
    if attempt.read_after != reading.after or attempt.ended_at is not None:
        return  # another worker has read it meanwhile, maybe later than this one
    if reading.report:
        attempt.ending = reading.ending
        reported(run, attempt, reading.report, reading.etag, conditions)
    else:
        denied(run, attempt, conditions)


def record_stays(run: Run, attempt: Attempt, stays: Sequence[Stay], conditions: Conditions) -> None:
    """Follow the attempt's job to wherever it was seen, whichever machine it had claimed."""
    stays = own_stays(run, attempt, stays)
    if attempt.ended_at is not None or run.spec.is_placed or not is_newer(stays, attempt.stays):
        return
    earlier, stay, lab, now = attempt.stays[-1:], stays[-1], conditions.lab, conditions.now
    attempt.stays, attempt.machine, attempt.released_at = list(stays), stay.machine, stay.until
    attempt.claim, attempt.reserves, attempt.absence = None, False, None
    if stay.machine in lab.on_machine:
        attempt.testbed = lab.testbed_name(stay.machine, run.spec.node)
    if attempt is run.current and run.state is State.STARTED:
        _begin_running(run, attempt, now, f"seen on {attempt.testbed}")
    elif earlier and (earlier[0].machine, earlier[0].since) != (stay.machine, stay.since):
        _end_waiting(attempt)
        if earlier[0].machine != stay.machine:
            states.note(run, now, f"it has moved to {attempt.testbed}", attempt)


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
    absences.still_in_progress(attempt)
    on_slot = conditions.slots_of(run.spec.node) is not None
    # No reservation will show that the job of such a run has landed.
    is_unseen = on_slot or run.spec.is_placed or is_hostless(attempt.claim or "")
    if is_unseen and attempt is run.current and run.state is State.STARTED:
        if report.status == "in_progress":
            attempt.machine = attempt.machine or attempt.claim
            _begin_running(run, attempt, conditions.now, "GitHub reports it in progress")
        elif run.spec.is_placed and report.status in _NOT_BEGUN:
            attempt.queued_until = conditions.now
    _press_cancel(run, attempt, conditions)


def denied(run: Run, attempt: Attempt, conditions: Conditions) -> None:
    """A working GitHub knows no such run: it is too new to show, or was deleted."""
    if attempt.ended_at is not None:
        return
    attempt.read_after, attempt.trouble = conditions.now, None
    if conditions.now - (attempt.sent_at or attempt.started_at) >= conditions.policy.settle_time:
        attempt.denials += 1
    if attempt.denials > conditions.policy.max_denials:
        if not attempt.was_seen and assigned.keeps_machine(attempt, conditions.now - (attempt.sent_at or 0)):
            return  # GitHub has promised a run that it has yet to show
        attempt.is_dead = True
        if attempt.accepted and not attempt.was_seen:
            failures.run_was_lost(conditions)
        _give_up(run, attempt, conditions, f"GitHub denied knowing the run on {attempt.denials} ticks in a row")


def request_failed(run: Run, attempt: Attempt, conditions: Conditions, message: str) -> None:
    """It counts against nothing, but a run that is to be cancelled can still be given up."""
    if attempt.ended_at is None:
        attempt.trouble = Trouble(attempt.trouble.since if attempt.trouble else conditions.now, message)
        _press_cancel(run, attempt, conditions)


def read_failed(run: Run, attempt: Attempt, conditions: Conditions, message: str) -> None:
    """It has had its turn on this tick, so it does not go ahead of the other runs on the next."""
    attempt.read_after = conditions.now
    request_failed(run, attempt, conditions, message)


def cancel_forbidden(run: Run, attempt: Attempt, conditions: Conditions, message: str) -> None:
    """The run has not been asked to stop, so it is neither forced nor given up."""
    if not (stop := attempt.stop) or attempt.ended_at is not None:
        return
    if not stop.forbidden:
        states.note(run, conditions.now, f"GitHub refuses to cancel it: {message}", attempt)
    stop.forbidden, stop.asked_at, stop.accepted, stop.answered_for = True, conditions.now, False, Stopwatch()


def cancel_answered(run: Run, attempt: Attempt, forcing: bool, accepted: bool, now: float) -> None:
    stop = attempt.stop
    if stop is None or stop.forcing != forcing or attempt.ended_at is not None:
        return
    if stop.asked_at is None or stop.forbidden:
        stop.answered_for.look(now, None)
        states.note(run, now, f"asked GitHub to {'force-cancel' if forcing else 'cancel'}: {stop.reason}", attempt)
    stop.asked_at, stop.accepted, stop.forbidden = now, accepted, False


def _begin_running(run: Run, attempt: Attempt, now: float, reason: str) -> None:
    _end_waiting(attempt)
    attempt.running_since = now
    states.move(run, State.RUNNING, now, reason)


def _end_waiting(attempt: Attempt) -> None:
    attempt.waited.looked_at = None
    stop = attempt.stop
    if stop and stop.kind is StopKind.WAITED_TOO_LONG and not (stop.accepted or stop.forcing):
        attempt.stop = None  # the wait is over, and GitHub has not taken the cancel


def _press_cancel(run: Run, attempt: Attempt, conditions: Conditions) -> None:
    """A run that goes on after a cancel is force-cancelled, and one that goes on after that is given up."""
    stop = attempt.stop
    if (
        not stop
        or stop.asked_at is None
        or stop.forbidden
        or stop.answered_for.look(conditions.now, conditions.github_up_since) < conditions.policy.settle_time
    ):
        return
    if not stop.forcing:
        stop.forcing, stop.asked_at, stop.accepted, stop.answered_for = True, None, False, Stopwatch()
    elif not assigned.keeps_machine(attempt, stop.answered_for.elapsed):
        _give_up(run, attempt, conditions, "given up: it goes on after a cancel and a force-cancel")


def _completed(run: Run, attempt: Attempt, report: WorkflowRun, conditions: Conditions) -> None:
    reason = f"GitHub reports {report.conclusion or 'no conclusion'}"
    if attempt is not run.current:
        _end_stray(run, attempt, conditions.now, reason)
    elif report.conclusion == "cancelled":
        cancellations.cancelled_on_github(run, attempt, conditions)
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
