"""From the decision to dispatch until the attempt's run on GitHub is known."""

from hfr_celery.core.blocking import failures
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.blocking.failures import Failure, FailureKind
from hfr_celery.core.lifecycle import actions, assigned, states
from hfr_celery.core.model.attempts import Attempt, Stop, StopKind, WorkflowRun
from hfr_celery.core.model.no_results import Cause, NoResult
from hfr_celery.core.model.runs import Conclusion, Run, State
from hfr_celery.core.model.specs import Route

STRAY_SEARCH_TIME = 24 * 3600
_OVERDUE = 3600  # seconds of searching
_UNTITLED_PATIENCE = 3


def begin(run: Run, attempt: Attempt, conditions: Conditions, route: Route) -> bool:
    """Whether the dispatch may leave. This is stored before it does, and the attempt is never sent again."""
    if not actions.may_dispatch(run, attempt, conditions):
        return False
    attempt.sent_at, attempt.id_input, attempt.github_time_limit = conditions.now, route.id_input, route.time_limit
    attempt.ref = route.ref
    return True


def accepted(run: Run, attempt: Attempt, made: WorkflowRun | None, conditions: Conditions) -> None:
    attempt.accepted = True
    failures.workflow_worked(conditions, run.spec.workflow_ref)
    if made:
        found(run, attempt, conditions, made)
    elif attempt in run.strays:
        attempt.unseen_for.looked_at = None  # it exists after all, so look for it at once


def needs_github_checked(failure: Failure) -> bool:
    """Whether a dispatch's failure may be one of GitHub as a whole."""
    return failure.kind not in (FailureKind.INPUTS_REFUSED, FailureKind.WRONG_PROTOCOL)


def failed(run: Run, attempt: Attempt, conditions: Conditions, failure: Failure, github_works: bool) -> None:
    """`github_works` says that a probe after the failure got through, so that the fault is the workflow's."""
    now, is_followed = conditions.now, attempt is run.current and attempt.github is None
    if failure.kind is FailureKind.UNANSWERED:
        if attempt.needs_search:  # it keeps its machine while HFR looks
            states.note(run, now, f"{failure.message}; looking for the run by its title", attempt)
        return
    if github_works:
        failures.workflow_failed(conditions, run.spec.workflow_ref, failure.message)
    if is_followed and failure.kind is FailureKind.INPUTS_REFUSED:
        attempt.no_result = NoResult(Cause.REFUSED, failure.message)
        states.finish(run, Conclusion.GHA_FAILURE, conditions.policy.verdict_on_error, now, failure.message)
    elif is_followed:
        states.withdraw(run, now, failure.message)
    elif attempt in run.strays:
        run.strays.remove(attempt)


def is_search_due(run: Run, attempt: Attempt, now: float) -> bool:
    if not attempt.needs_search:
        return False
    last = attempt.unseen_for.looked_at
    # One that is long overdue is looked for ever more rarely, since each search goes back to its dispatch.
    return (
        (attempt is run.current and attempt.unseen_for.elapsed < _OVERDUE)
        or last is None
        or now - last >= (now - (attempt.sent_at or now)) / 8
    )


def found(run: Run, attempt: Attempt, conditions: Conditions, made: WorkflowRun) -> None:
    if attempt.github is not None or attempt.ended_at is not None:
        return
    attempt.github, attempt.trouble = made, None
    if attempt.was_seen:
        failures.run_was_seen(conditions)
    # Nothing happens to a run in its first moments, and a read that shows a change costs quota.
    attempt.read_after = 0.0 if made.status else conditions.now + conditions.policy.tick_interval / 2
    if conditions.brake_on(run):
        actions.hurry(attempt, conditions.now)  # a brake waits to learn how its trial fares
    if attempt is not run.current:
        _turned_up(run, attempt, made, conditions.now)


def not_found(run: Run, attempt: Attempt, conditions: Conditions, *, may_be_untitled: bool = False) -> None:
    """A search that reached back to the dispatch did not show its run, unless it is one that has no title yet."""
    if not attempt.needs_search:
        return
    attempt.trouble = None
    patience = _UNTITLED_PATIENCE if may_be_untitled else assigned.PATIENCE if run.spec.is_placed else 1
    earlier, limit = attempt.unseen_for.elapsed, patience * conditions.policy.settle_time
    unseen_for = attempt.unseen_for.look(conditions.now, conditions.github_up_since)
    if attempt is not run.current:
        if unseen_for >= STRAY_SEARCH_TIME:
            attempt.ended_at = conditions.now
    elif unseen_for >= limit:
        if (attempt.accepted or may_be_untitled) and assigned.keeps_machine(attempt, unseen_for):
            if earlier < limit:
                failures.run_was_lost(conditions)
                reason = f"no run's title shows its id; {attempt.testbed} stays reserved, as its job may be there"
                states.note(run, conditions.now, reason, attempt)
        elif attempt.accepted:
            failures.run_was_lost(conditions)
            reason = "GitHub accepted the dispatch, but no run's title shows its id"
            states.finish(run, Conclusion.GHA_FAILURE, conditions.policy.verdict_on_error, conditions.now, reason)
        else:
            run.strays.append(states.withdraw(run, conditions.now, "the dispatch got no clear answer and made no run"))


def _turned_up(run: Run, stray: Attempt, made: WorkflowRun, now: float) -> None:
    """Keep whichever of the two is further along, and cancel the other."""
    if made.conclusion == "cancelled" or not _is_worth_keeping(run, made):
        _mark_surplus(run, stray, now)
        return
    if run.state is State.QUEUED:
        run.attempts.append(stray)
        states.move(run, State.STARTED, now, "a dispatch that was taken for lost turned up")
    else:
        newer, run.attempts[-1] = run.attempts[-1], stray
        stray.claim, stray.testbed, newer.claim = newer.claim, newer.testbed if newer.claim else "", None
        states.note(run, now, "a dispatch that was taken for lost turned up, and is followed instead", stray)
        if newer.sent_at is not None:
            run.strays.append(newer)
        if newer.github:
            _mark_surplus(run, newer, now)
    run.strays.remove(stray)
    stray.waited.look(now, None)


def _is_worth_keeping(run: Run, made: WorkflowRun) -> bool:
    # Steps and an assigned testbed belong to one attempt, and the stray's have been given up.
    if run.spec.stages or run.spec.is_placed or any(attempt.stop for attempt in (run.current, *run.strays) if attempt):
        return False
    return run.state in (State.QUEUED, State.STARTED) or (run.state is State.RUNNING and made.is_completed)


def _mark_surplus(run: Run, stray: Attempt, now: float) -> None:
    stray.stop = Stop(StopKind.SURPLUS, "it is surplus")
    states.note(run, now, "a surplus run on GitHub is being cancelled", stray)
