"""Cancels that nobody asked for. GitHub reports a time-out and a concurrency group's doing as `cancelled` too."""

from math import isclose

from hfr_celery.core import phrases
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.durations import SMALL_PART
from hfr_celery.core.lifecycle import results, states
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.job_endings import Interruption, JobEnding
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.verdicts import Verdict

_DEFAULT_TIME_LIMIT = 360 * 60  # GitHub's, for a job without timeout-minutes
_SHORTEST_TIME_LIMIT = 60
_WIND_DOWN = 360  # GitHub ends a job within five minutes of cancelling it


def cancelled_on_github(run: Run, attempt: Attempt, conditions: Conditions) -> None:
    ending, policy, now = None if attempt.stop else attempt.ending, conditions.policy, conditions.now
    if ending and _has_timed_out(run, attempt, ending):
        _timed_out(run, attempt, ending, conditions)
    elif ending and ending.interruption is Interruption.CONCURRENCY:
        results.record(run, attempt, Cause.DISPLACED, "a newer run of its concurrency group cancelled it", now)
        states.cancel(run, policy, now, "GitHub reports cancelled", unasked=True)
    else:
        is_known_fault = False
        if ending and _may_be_displaced(attempt, ending, conditions):
            is_known_fault = _was_braked_as_displaced(run)
            reason = "it was cancelled at once, as happens to runs that share a concurrency group"
            results.record(run, attempt, Cause.DISPLACED, reason, now)
        why = f" ({attempt.stop.reason})" if attempt.stop else ""
        states.cancel(run, policy, now, f"GitHub reports cancelled{why}", unasked=is_known_fault)


def _timed_out(run: Run, attempt: Attempt, ending: JobEnding, conditions: Conditions) -> None:
    now, reported = conditions.now, "GitHub reports cancelled, at its time-out"
    reason = "GitHub ended it at its time-out" + (f" after {phrases.span(ending.seconds)}" if ending.seconds else "")
    if _was_kept_waiting(run, attempt, conditions):
        results.record(run, attempt, Cause.TIMED_OUT, f"{reason}, much of which it had waited for a testbed", now)
        # A job that was never seen on a testbed may have been testing on one that HFR does not know.
        states.cancel(run, conditions.policy, now, reported, unasked=bool(attempt.stays))
    else:
        results.record(run, attempt, Cause.TIMED_OUT, f"{reason}; raise the job's timeout-minutes", now)
        states.cancel_for_good(run, now, reported, "it would only time out again")


def _has_timed_out(run: Run, attempt: Attempt, ending: JobEnding) -> bool:
    """Without annotations, its length tells: that of the workflow's limit, or else that of the run's last cancel."""
    if ending.annotated or ending.interruption or ending.seconds is None:
        return ending.interruption is Interruption.TIME_OUT
    limit = attempt.github_time_limit or _DEFAULT_TIME_LIMIT
    if 0.99 * limit <= ending.seconds <= limit + _WIND_DOWN:
        return True
    if attempt.github_time_limit or ending.seconds < _SHORTEST_TIME_LIMIT:
        return False
    cancelled = (a.ending for a in run.attempts[-2:-1] if a.verdict is Verdict.CANCEL and not (a.stop or a.no_result))
    return any(last and isclose(last.seconds or 0, ending.seconds, rel_tol=0.01, abs_tol=2) for last in cancelled)


def _was_kept_waiting(run: Run, attempt: Attempt, conditions: Conditions) -> bool:
    """Much of its time went to waiting for a testbed, so that another try may well end in time."""
    if run.state is State.STARTED and conditions.slots_of(run.spec.node) is None:
        return attempt.waited.elapsed > 0
    start = attempt.sent_at or attempt.started_at
    stay = attempt.stays[-1] if attempt.stays else None
    waited = stay.since - start if stay and stay.start_seen else 0.0
    return waited > max(SMALL_PART * (conditions.now - start), conditions.policy.settle_time)


def _was_braked_as_displaced(run: Run) -> bool:
    """A brake has shown that its workflow's runs cancel each other, so that this cancel is hardly a person's."""
    return any(a.no_result and a.no_result.cause is Cause.DISPLACED and a.no_result.is_excused for a in run.attempts)


def _may_be_displaced(attempt: Attempt, ending: JobEnding, conditions: Conditions) -> bool:
    """A workflow whose file HFR has read, and whose time limit it therefore knows, was checked for such a group."""
    is_at_once = not ending.job or (ending.seconds or 0) < conditions.policy.settle_time
    return is_at_once and not ending.annotated and (attempt.github_time_limit is None or not ending.job)
