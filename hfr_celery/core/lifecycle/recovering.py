"""What a backup and GitHub's list mean for the runs of a Redis that has forgotten, or whose clock was set."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import dispatching, ids, states
from hfr_celery.core.model.attempts import Stop, StopKind, WorkflowRun
from hfr_celery.core.model.runs import Run, State

_MOST_FORGOTTEN_STARTS = 20  # of one run; beyond that, a fitting id is rather somebody else's number


class Dispatch(NamedTuple):
    """A run in GitHub's list that Redis knows nothing of, and a number in its title that may be an hfr_id."""

    hfr_id: str
    made: WorkflowRun
    at: float


def merged(stored: Mapping[int, Run], backed_up: Iterable[Run], *, is_backup_ahead: bool) -> list[Run]:
    """The backup fills the gaps. If it is ahead, it also replaces each run whose history it knows more of."""
    runs = dict(stored)
    for run in backed_up:
        own = runs.get(run.number)
        if own is None or (is_backup_ahead and own.history[: len(run.history)] != run.history):
            runs[run.number] = run
    return list(runs.values())


def beyond_copy(stored: Iterable[Run], kept: Sequence[Run]) -> list[Run] | None:
    """A campaign's runs, merged with its finished copy. None if that copy has all there is to know."""
    runs = merged({run.number: run for run in stored}, kept, is_backup_ahead=True)
    lengths = {run.number: len(run.history) for run in kept}
    return runs if any(len(run.history) > lengths.get(run.number, 0) for run in runs) else None


def drop_double_claims(runs: Iterable[Run]) -> None:
    """Runs from different moments may claim one machine. The scheduler finds those that lose it another."""
    claimed = set()
    for attempt in (run.current for run in runs if run.current and run.current.claim):
        if attempt.claim in claimed:
            attempt.claim = None
        claimed.add(attempt.claim)


def adopt(run: Run, conditions: Conditions, dispatches: Sequence[Dispatch], id_input: str = "") -> bool:
    """Follow the last of the run's dispatches if Redis had forgotten it. Returns whether it had."""
    sent = (ids.place_of(run, attempt.hfr_id) for attempt in run.all_attempts() if attempt.sent_at is not None)
    places = range(max(sent, default=-1) + 1, ids.last_place(run) + _MOST_FORGOTTEN_STARTS)
    forgotten = [dispatch for dispatch in dispatches if ids.place_of(run, dispatch.hfr_id) in places]
    if not forgotten or run.spec.is_experiment:
        return False
    _requeue(run, conditions)
    if run.state is not State.QUEUED:
        return False
    hfr_id, made, at = forgotten[-1]
    states.start(run, hfr_id, conditions.now)
    run.history[-1].reason = "Redis had forgotten this dispatch, which GitHub shows"
    attempt = run.attempts[-1]
    attempt.started_at, attempt.sent_at, attempt.accepted, attempt.stages = at, at, True, {}
    attempt.id_input = id_input
    dispatching.found(run, attempt, conditions, made)
    return True


def _requeue(run: Run, conditions: Conditions) -> None:
    """An attempt that has been followed by another is over, however it ended."""
    reason = "Redis had forgotten how it went on"
    if (attempt := run.current) and attempt.sent_at is None:
        states.withdraw(run, conditions.now, reason)
    elif attempt:
        attempt.stop = Stop(StopKind.SHUTDOWN, reason)
        states.cancel(run, conditions.policy, conditions.now, reason)


def created_at(made: WorkflowRun) -> float | None:
    """By GitHub's clock."""
    return datetime.fromisoformat(made.created_at).timestamp() if made.created_at else None


def lead_over_github(runs: Iterable[Run]) -> float | None:
    """How far HFR's clock was ahead of GitHub's when these runs were dispatched. A run is never made before that."""
    attempts = [attempt for run in runs for attempt in run.attempts]
    leads = (a.sent_at - created for a in attempts if a.sent_at and a.github and (created := created_at(a.github)))
    return max(leads, default=None)
