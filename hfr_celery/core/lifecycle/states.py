"""The legal changes of state, and the ways in which an attempt begins and ends."""

from hfr_celery.core.model.attempts import Attempt, Stage, StopKind
from hfr_celery.core.model.collection import Collection
from hfr_celery.core.model.no_results import Cause, NoResult
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Conclusion, Event, Exclusion, Run, State
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.verdicts import Verdict

TRANSITIONS = frozenset(
    {
        (State.QUEUED, State.STARTED),
        (State.QUEUED, State.CANCELED),
        (State.STARTED, State.QUEUED),
        (State.STARTED, State.RUNNING),
        (State.STARTED, State.FINISHED),
        (State.STARTED, State.CANCELED),
        (State.RUNNING, State.FINISHED),
        (State.RUNNING, State.CANCELED),
        (State.CANCELED, State.QUEUED),
        (State.CANCELED, State.FINISHED),
        (State.FINISHED, State.QUEUED),  # by `hfr retry`, or for want of a result
    }
)


class IllegalTransitionError(Exception):
    """A bug: some rule asked for a change that the table does not list."""


def move(run: Run, target: State, now: float, reason: str) -> None:
    if (run.state, target) not in TRANSITIONS:
        raise IllegalTransitionError(f"run {run.number}: {run.state} -> {target} ({reason}) after {run.history}")
    source, earlier = run.state, run.deciding_attempt
    run.state = target
    attempt = earlier or run.current
    run.history.append(Event(now, source, target, reason, attempt.hfr_id if attempt else ""))


def note(run: Run, now: float, reason: str, attempt: Attempt | None = None) -> None:
    """Add to the history without changing the state."""
    run.history.append(Event(now, run.state, run.state, reason, attempt.hfr_id if attempt else ""))


def start(run: Run, hfr_id: str, now: float, machine: str | None = None, testbed: str = "") -> None:
    attempt = Attempt(hfr_id, now, claim=machine, testbed=testbed)
    attempt.waited.look(now, None)
    if StageName.BEFORE in run.spec.stages and not run.spec.testbed_input:  # there they wait for the reservation
        attempt.stages[StageName.BEFORE] = Stage(now)
    run.attempts.append(attempt)
    move(run, State.STARTED, now, f"pre-reserved {testbed}" if machine else "a slot is free")
    if run.spec.is_experiment and machine is None:
        begin_experiment(run, attempt, now, "it needs no machine")


def begin_experiment(run: Run, attempt: Attempt, now: float, reason: str) -> None:
    attempt.stages[StageName.EXPERIMENT], attempt.running_since = Stage(now), now
    move(run, State.RUNNING, now, reason)


def withdraw(run: Run, now: float, reason: str) -> Attempt:
    """Take back an attempt that made no run. It counts as none."""
    move(run, State.QUEUED, now, reason)
    attempt = run.attempts.pop()
    attempt.claim, attempt.testbed, attempt.stages = None, "", {}
    if attempt.stop and attempt.stop.is_for_good:
        drop(run, now, attempt.stop.reason)
    _drop_if_excluded(run, now)
    return attempt


def drop(run: Run, now: float, reason: str) -> None:
    """Cancel a queued run for good. If it was queued by a retry, its earlier result stands."""
    run.dropped = True
    move(run, State.CANCELED, now, reason)
    if run.earlier:
        _conclude(run, run.earlier.conclusion, now, "its earlier result stands")
    else:
        _conclude(run, Conclusion.CANCELLED, now, "it is not to run again")


def exclude(run: Run, why: Exclusion, now: float, reason: str) -> None:
    """An attempt under way goes on, but no other follows it."""
    run.excluded = why
    if run.state is State.QUEUED:
        drop(run, now, reason)
    else:
        note(run, now, reason)


def finish(run: Run, conclusion: Conclusion, verdict: Verdict, now: float, reason: str) -> None:
    attempt = _end_attempt(run, verdict, now)
    if run.spec.results and conclusion is Conclusion.SUCCESS and _may_have_tested(attempt):
        attempt.collection = Collection()
    _conclude(run, conclusion, now, reason)


def cancel(run: Run, policy: Policy, now: float, reason: str, *, unasked: bool = False) -> None:
    """The attempt under way was cancelled. One that ended `unasked` is run again even with re-runs off."""
    attempt = _end_attempt(run, Verdict.CANCEL, now)
    if (stop := attempt.stop) and stop.kind is StopKind.TIME_LIMIT:
        attempt.no_result = NoResult(Cause.TIMED_OUT, stop.reason)
    move(run, State.CANCELED, now, reason)
    if stop and stop.rerun:
        requeue(run, now, "it is to run again")
    elif stop and stop.is_for_good:
        _conclude(run, Conclusion.CANCELLED, now, "it is not to run again")
    elif not (policy.re_run_canceled or unasked):
        _conclude(run, Conclusion.CANCELLED, now, "re-runs are off")
    elif not has_re_run(run, policy):
        _conclude(run, Conclusion.CANCELLED, now, "its re-runs are used up")
    else:
        use_re_run(run, policy, now)


def cancel_for_good(run: Run, now: float, reason: str, why_not_again: str) -> None:
    _end_attempt(run, Verdict.CANCEL, now)
    move(run, State.CANCELED, now, reason)
    _conclude(run, Conclusion.CANCELLED, now, why_not_again)


def has_re_run(run: Run, policy: Policy) -> bool:
    return run.re_runs < policy.max_re_runs


def use_re_run(run: Run, policy: Policy, now: float) -> None:
    run.re_runs += 1
    requeue(run, now, f"re-run {run.re_runs} of {policy.max_re_runs}")


def requeue(run: Run, now: float, reason: str) -> None:
    move(run, State.QUEUED, now, reason)
    run.at_front, run.conclusion, run.dropped = True, None, False
    _drop_if_excluded(run, now)


def _drop_if_excluded(run: Run, now: float) -> None:
    if run.excluded and run.state is State.QUEUED:
        drop(run, now, f"it is {run.excluded}")


def _may_have_tested(attempt: Attempt) -> bool:
    return attempt.github.conclusion != "startup_failure" if attempt.github else StageName.EXPERIMENT in attempt.stages


def _conclude(run: Run, conclusion: Conclusion, now: float, reason: str) -> None:
    move(run, State.FINISHED, now, reason)
    run.conclusion, run.paused, run.put_first_at = conclusion, False, None


def _end_attempt(run: Run, verdict: Verdict, now: float) -> Attempt:
    attempt = run.attempts[-1]
    attempt.ended_at, attempt.verdict, attempt.claim, attempt.etag = now, verdict, None, ""
    attempt.reserves, attempt.hurry_since = False, None
    attempt.is_unassessed = bool(attempt.sent_at is not None or run.spec.is_experiment)
    run.nr_of_runs += 1
    if attempt.machine is None and run.state is State.STARTED:
        attempt.testbed = ""
    for _, stage in attempt.open_stages:
        stage.ended_at = now
    if StageName.AFTER in run.spec.stages and attempt.github:
        attempt.stages[StageName.AFTER] = Stage(now)
    return attempt
