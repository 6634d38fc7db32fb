"""Cancels that nobody asked for. GitHub reports a time-out and a concurrency group's doing as `cancelled` too."""

from hfr_celery.core import phrases
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.usual_time import SMALL_PART
from hfr_celery.core.lifecycle import results, states
from hfr_celery.core.model.job_endings import Interruption, JobEnding
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.runs import Attempt, Run, State

_DEFAULT_TIME_LIMIT = 360 * 60  # GitHub's, for a job without timeout-minutes
_WIND_DOWN = 360  # GitHub ends a job within five minutes of cancelling it


def cancelled_on_github(run: Run, attempt: Attempt, conditions: Conditions) -> None:
    ending, policy, now = None if attempt.stop else attempt.ending, conditions.policy, conditions.now
    if ending and _has_timed_out(attempt, ending) and not _was_kept_waiting(run, attempt, conditions):
        after = f" after {phrases.span(ending.seconds)}" if ending.seconds else ""
        reason = f"GitHub ended it at its time-out{after}; raise the job's timeout-minutes"
        results.record(run, attempt, Cause.TIMED_OUT, reason, now)
        states.cancel_for_good(run, now, "GitHub reports cancelled, at its time-out", "it would only time out again")
    elif ending and ending.interruption is Interruption.CONCURRENCY:
        results.record(run, attempt, Cause.DISPLACED, "a newer run of its concurrency group cancelled it", now)
        states.cancel(run, policy, now, "GitHub reports cancelled", unasked=True)
    else:
        if ending and _may_be_displaced(attempt, ending, conditions):
            reason = "it was cancelled at once, as happens to runs that share a concurrency group"
            results.record(run, attempt, Cause.DISPLACED, reason, now)
        states.cancel(run, policy, now, "GitHub reports cancelled")


def _has_timed_out(attempt: Attempt, ending: JobEnding) -> bool:
    if ending.annotated or ending.interruption or ending.seconds is None:
        return ending.interruption is Interruption.TIME_OUT
    limit = attempt.github_time_limit or _DEFAULT_TIME_LIMIT
    return 0.99 * limit <= ending.seconds <= limit + _WIND_DOWN


def _was_kept_waiting(run: Run, attempt: Attempt, conditions: Conditions) -> bool:
    """Much of its time went to waiting for a testbed, so that another try may well end in time."""
    if run.state is State.STARTED and conditions.slots_of(run.spec.node) is None:
        return attempt.waited.elapsed > 0
    start = attempt.sent_at or attempt.started_at
    stay = attempt.stays[-1] if attempt.stays else None
    waited = stay.since - start if stay and stay.start_seen else 0.0
    return waited > max(SMALL_PART * (conditions.now - start), conditions.policy.settle_time)


def _may_be_displaced(attempt: Attempt, ending: JobEnding, conditions: Conditions) -> bool:
    """A workflow whose file HFR has read, and whose time limit it therefore knows, was checked for such a group."""
    is_at_once = not ending.job or (ending.seconds or 0) < conditions.policy.settle_time
    return is_at_once and not ending.annotated and (attempt.github_time_limit is None or not ending.job)
