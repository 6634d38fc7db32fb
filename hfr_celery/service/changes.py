"""Applies a rule to a run, and sets off whatever the change calls for."""

import logging
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from hfr_celery.core.blocking.blocks import BlockKind, Conditions
from hfr_celery.core.campaigns.gates import has_just_passed
from hfr_celery.core.lifecycle.actions import next_hurried_read
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run
from hfr_celery.queues import Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.transactions import Change, ConflictError

log = logging.getLogger(__name__)
T = TypeVar("T")


def update(context: ServiceContext, number: int, rule: Callable[[Run, Conditions], T]) -> T | None:
    """`rule` may be called several times, and only its last call counts. None if the run no longer exists."""
    return next(iter(update_each(context, [number], rule)), None)


def update_each(context: ServiceContext, numbers: Collection[int], rule: Callable[[Run, Conditions], T]) -> list[T]:
    """In one transaction, so for a few runs only. Gives the results for those that still exist."""
    while True:
        transaction = context.store.runs.transaction()
        if not (runs := transaction.load(numbers)):
            return []
        conditions = context.store.control.conditions()
        results = [rule(run, conditions) for run in runs]
        try:
            changes = transaction.commit(conditions)
        except ConflictError:
            continue
        log_blocks(conditions)
        announce(context, changes)
        return results


def update_attempt(
    context: ServiceContext, number: int, hfr_id: str, rule: Callable[[Run, Attempt, Conditions], T]
) -> T | None:
    return update(
        context,
        number,
        lambda run, conditions: rule(run, found, conditions) if (found := run.attempt(hfr_id)) else None,
    )


def update_blocks(context: ServiceContext, rule: Callable[[Conditions], T]) -> T:
    """For a rule that sets or lifts blocks, and changes no run."""
    conditions = context.store.control.conditions()
    result = rule(conditions)
    context.store.runs.transaction().commit(conditions)
    log_blocks(conditions)
    return result


def log_blocks(conditions: Conditions) -> None:
    for scope in conditions.changed_scopes:
        if (block := conditions.blocks.get(scope)) and block.holds(conditions.now) and block.trial is None:
            log.log(logging.INFO if block.kind is BlockKind.PAUSE else logging.WARNING, "%s", block.reason)


def _has_moved_on(attempt: Attempt, earlier: Attempt | None) -> bool:
    """A run on an assigned testbed has something new to do, although its state is the same."""
    was = earlier and (earlier.reserved_at, earlier.github is None, earlier.stop is None)
    return was != (attempt.reserved_at, attempt.github is None, attempt.stop is None)


def announce(context: ServiceContext, changes: Iterable[Change]) -> None:
    """Each transition becomes a task, which does what the new state calls for."""
    for change in changes:
        run = change.after
        if has_just_passed(*change):  # runs on any node may have waited for it
            context.send(Task.TICK, extra=True)
        if run.needs_assessment and not change.before.needs_assessment and run.state is change.before.state:
            context.send(Task.ASSESS)  # otherwise the transition's task sees to it
        if (attempt := run.current) and (due_at := next_hurried_read(attempt)):
            context.send_after(due_at - max(attempt.read_after, attempt.hurry_since or 0), Task.FOLLOW, run=run.number)
        if attempt and attempt.reserved_at is not None and _has_moved_on(attempt, change.before.current):
            context.send(Task.FOLLOW, run=run.number)
        for event in change.events:
            if event.source == event.target:
                log.info("run %d (%s): %s", run.number, run.name, event.reason)
            else:
                moved = {"source": event.source, "target": event.target, "reason": event.reason}
                context.send(Task.TRANSITION, run=run.number, **moved, name=run.name, hfr_id=event.hfr_id)
