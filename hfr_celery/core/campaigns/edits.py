"""One change that `hfr apply` makes to a run."""

from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from hfr_celery.core.lifecycle import states
from hfr_celery.core.model.campaigns import Wanted
from hfr_celery.core.model.runs import Conclusion, Exclusion, Run, State


class EditKind(StrEnum):
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"
    KEPT = "kept"  # it stands with its old values, as --keep-finished asks
    RESTORED = "restored"  # the plan has gone back to its values
    UNGATED = "ungated"  # its result counts, but the plan no longer has it in a gate
    REPRIORITISED = "reprioritised"
    UPDATED = "updated"  # it gets new values, steps or gates


class Edit(NamedTuple):
    kind: EditKind
    run: Run  # as it was when the edit was decided
    wanted: Wanted | None = None  # None if the plan has no place for the run
    other_values: tuple[str, ...] = ()  # its values that are not the plan's


def is_still_valid(edit: Edit, run: Run) -> bool:
    """Whether the run is, for this purpose, as it was when the edit was decided."""
    return _progress_of(run) == _progress_of(edit.run)


def edited(edit: Edit, now: float, source: str) -> Run:
    """Leaves the edit's own run as it is. No edit touches an attempt, so the two share theirs."""
    run = replace(edit.run, history=[*edit.run.history], other_values=edit.other_values)
    if edit.kind is EditKind.SUPERSEDED:
        states.exclude(run, Exclusion.SUPERSEDED, now, f"superseded: {source} has new values for it")
        return run
    if run.excluded:
        run.excluded = None
        states.note(run, now, f"it counts again: {source} has gone back to its values")
    if edit.wanted:
        _follow_plan(run, edit.wanted, now, source)
    elif has_or_nears_result(run):
        _count_unplanned(run, now, source)
    else:
        states.exclude(run, Exclusion.WITHDRAWN, now, f"withdrawn: {source} no longer asks for it")
    if run.other_values:
        states.note(run, now, f"it stands with {' '.join(run.other_values)}, although {source} has new values")
    return run


def has_or_nears_result(run: Run) -> bool:
    """It has one, it is on its way to one, or it had one before it was retried."""
    if run.state is State.QUEUED:
        attempt = run.attempt(run.earlier.hfr_id) if run.earlier else None
        return bool(
            run.earlier and attempt and run.earlier.conclusion is not Conclusion.CANCELLED and not attempt.no_result
        )
    return run.current is not None or not (run.conclusion is Conclusion.CANCELLED or run.no_result)


def is_being_cancelled(run: Run) -> bool:
    return bool((attempt := run.current) and attempt.stop and attempt.stop.is_for_good)


def _progress_of(run: Run) -> tuple[object, ...]:
    return (run.state, run.excluded, len(run.attempts), is_being_cancelled(run))


def _follow_plan(run: Run, wanted: Wanted, now: float, source: str) -> None:
    if run.state is not State.QUEUED:
        run.spec = replace(run.spec, gate=wanted.spec.gate, needs=wanted.spec.needs)
        return
    change = "updated" if run.prio == wanted.prio else f"priority changed from {run.prio} to {wanted.prio}"
    states.note(run, now, f"{change} by {source}")
    run.spec, run.prio = wanted.spec, wanted.prio


def _count_unplanned(run: Run, now: float, source: str) -> None:
    if run.state is State.QUEUED:
        states.drop(run, now, f"its retry is withdrawn: {source} no longer asks for it")
    if gate := run.spec.gate:
        run.spec = replace(run.spec, gate="")
        states.note(run, now, f"it leaves the gate {gate}: {source} no longer asks for it")
