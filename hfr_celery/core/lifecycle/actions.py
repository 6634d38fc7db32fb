"""What is to be done next for a run, and what the mere passing of time does to it."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from hfr_celery.core import phrases
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import stages, states
from hfr_celery.core.lifecycle.timing import began_testing_at
from hfr_celery.core.model.attempts import SPARING_CLEANUP, AbsenceKind, Attempt, Stop, StopKind
from hfr_celery.core.model.machines import Machine, watched_since
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import StageName

_SHORTEST_PAUSE, _PAUSE_GROWTH = 0.3, 0.25
_FORBIDDEN_PAUSE = 60  # between cancels that the token may not make, which take turns from dispatches


class Call(Enum):
    DISPATCH = auto()
    READ = auto()
    CANCEL = auto()


class Action(NamedTuple):
    call: Call
    attempt: Attempt


def next_action(run: Run, conditions: Conditions) -> Action | None:
    """The next request to GitHub about this run, if one is due."""
    if conditions.github_block:
        return None
    if run.current and may_dispatch(run, run.current, conditions):
        return Action(Call.DISPATCH, run.current)
    for attempt in run.all_attempts():
        if attempt.github is None or attempt.ended_at is not None:
            continue
        if attempt.stop and _is_cancel_due(attempt.stop, conditions):  # first, as reads may keep failing
            return Action(Call.CANCEL, attempt)
        if is_read_due(attempt, conditions) or (next_hurried_read(attempt) or inf) <= conditions.now:
            return Action(Call.READ, attempt)
    return None


def is_read_due(attempt: Attempt, conditions: Conditions) -> bool:
    """It has not been read on this tick."""
    return attempt.github is not None and attempt.ended_at is None and attempt.read_after < conditions.ticked_at


def _is_cancel_due(stop: Stop, conditions: Conditions) -> bool:
    if stop.asked_at is None:
        return True
    pause = min(conditions.policy.settle_time, _FORBIDDEN_PAUSE) if stop.forbidden else 0
    return not stop.accepted and stop.asked_at + pause < conditions.ticked_at


def hurry(attempt: Attempt, now: float) -> None:
    """Something waits for its end, which may be near, so it is read between ticks for a while."""
    # A read that is about to fall due stays so: its timer is set, and would find nothing to do and set no other.
    due_at = max(next_hurried_read(attempt) or inf, now)
    attempt.hurry_since, attempt.read_after = min(now, due_at - _SHORTEST_PAUSE), min(attempt.read_after, now)


def next_hurried_read(attempt: Attempt) -> float | None:
    """The pauses grow with the wait, until the ticks come sooner. A read that shows no change costs no quota."""
    if attempt.hurry_since is None or attempt.trouble:
        return None
    last = max(attempt.read_after, attempt.hurry_since)
    return last + max(_SHORTEST_PAUSE, _PAUSE_GROWTH * (last - attempt.hurry_since))


def may_dispatch(run: Run, attempt: Attempt, conditions: Conditions) -> bool:
    is_ready = attempt is run.current and is_unsent(run) and not (attempt.open_stages or attempt.stop or run.paused)
    return is_ready and not awaits_reservation(run) and not conditions.run_block(run)


def awaits_reservation(run: Run) -> bool:
    """It is to be dispatched to a testbed that HFR has yet to reserve."""
    return bool(run.spec.testbed_input and run.current and run.current.reserved_at is None)


def is_unsent(run: Run) -> bool:
    return run.state is State.STARTED and not run.spec.is_experiment and run.attempts[-1].sent_at is None


def has_timers(run: Run) -> bool:
    has_timeout = run.current is not None and run.spec.timeout is not None
    return _is_waiting(run) or has_timeout or any(attempt.open_stages for attempt in run.attempts)


def check_timers(run: Run, conditions: Conditions, machines_of: Callable[[str], Iterable[Machine]]) -> None:
    """Apply the rules that need no report from anybody. Runs on every tick."""
    stages.check_leases(run, conditions)
    attempt = run.current
    if run.spec.timeout is not None:
        _check_timeout(run, run.spec.timeout, conditions.now)
    if attempt and _is_waiting(run) and not attempt.stop:
        waited = attempt.waited.look(conditions.now, _waiting_counts_since(run, conditions, machines_of(run.spec.node)))
        if waited > conditions.policy.max_waiting_time:
            attempt.stop = Stop(StopKind.WAITED_TOO_LONG, "it has had no testbed for max_waiting_time")
    end_locally(run, conditions)


def end_locally(run: Run, conditions: Conditions) -> None:
    """End an attempt that is not to go on and that neither GitHub nor a worker has yet."""
    attempt = run.current
    if not attempt or attempt.sent_at is not None or any(stage.worker for _, stage in attempt.open_stages):
        return
    if attempt.stop and attempt.stop.rerun and run.spec.testbed_input and not attempt.stages:
        states.withdraw(run, conditions.now, attempt.stop.reason)
    elif attempt.stop:
        states.cancel(run, conditions.policy, conditions.now, attempt.stop.reason)
    elif is_unsent(run) and not (attempt.stages and conditions.github_block):  # then no other job could use its machine
        block = conditions.run_block(run)
        if block or run.paused:
            states.withdraw(run, conditions.now, f"not dispatched: {block.reason if block else 'it is paused'}")


def _is_waiting(run: Run) -> bool:
    """It has yet to reach a testbed, or has given one back."""
    absence = run.current and run.current.absence
    return run.state is State.STARTED or bool(absence and absence.kind is AbsenceKind.MAY_BE_LOOKING)


def _check_timeout(run: Run, timeout: float, now: float) -> None:
    reason = f"it has lasted longer than its timeout of {phrases.span(timeout)}"
    for attempt in run.attempts:
        for name, stage in attempt.open_stages:
            if stage.worker and not stage.cancels and now - (stage.taken_at or now) > timeout:
                stage.cancels = SPARING_CLEANUP
                states.note(run, now, f"its {name} steps are cancelled: {reason}", attempt)
                if name is not StageName.AFTER:
                    attempt.stop = attempt.stop or Stop(StopKind.TIME_LIMIT, reason)
    if (current := run.current) and current.github and now - (began_testing_at(current) or now) > timeout:
        current.stop = current.stop or Stop(StopKind.TIME_LIMIT, reason)


def _waiting_counts_since(run: Run, conditions: Conditions, machines: Iterable[Machine]) -> float | None:
    if is_unsent(run) and (run.paused or conditions.run_block(run)):
        return None
    watched = watched_since(machines, run.attempts[-1].started_at)
    github = 0.0 if run.spec.is_experiment else conditions.github_up_since
    # Time without ticks does not count: HFR was stopped, or the clock was set forward while it was.
    ticking = conditions.now - conditions.policy.overdue_after
    return None if watched is None or github is None else max(watched, github, ticking)
