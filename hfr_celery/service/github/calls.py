"""Makes the requests to GitHub that are due for runs, on a bounded number of threads."""

import logging
from collections.abc import Iterable
from functools import partial

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import actions, collecting, following, lookout, stages
from hfr_celery.core.lifecycle.actions import Action, Call
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run
from hfr_celery.github.errors import RefusedError, UnavailableError
from hfr_celery.github.run_list import FEW_RUNS
from hfr_celery.queues import COLLECTIONS, READS, WRITES, CallPool, Task
from hfr_celery.service.changes import update, update_attempt
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.service.github.dispatch import dispatch
from hfr_celery.service.github.reads import Read, record_reads

log = logging.getLogger(__name__)

POOLS = {pool.name: pool for pool in (READS, WRITES)}


def offer(context: ServiceContext, runs: Iterable[Run], conditions: Conditions, *, may_survey: bool = True) -> None:
    """Hand whatever is due for these runs to other tasks."""
    due: dict[CallPool, dict[int, int]] = {READS: {}, WRITES: {}, COLLECTIONS: {}}
    routine: set[int] = set()  # due only for their read on this tick
    for run in runs:
        if action := actions.next_action(run, conditions):
            # The run that was read longest ago goes first, so a slow GitHub leaves none unread.
            rank = round(action.attempt.read_after * 1000) if action.call is Call.READ else run.rank
            due[_pool_of(action)][run.number] = rank
            if action.call is Call.READ and action.attempt.hurry_since is None:
                routine.add(run.number)
        if collecting.due(run, conditions):
            due[COLLECTIONS][run.number] = run.rank
        if lookout.is_awaited(run, conditions.now):
            context.send_after(lookout.SHORTEST_ROUND, Task.LOOK_OUT)
        if stages.due(run):
            context.send_periodic(Task.RUN_STEPS, run=run.number)
    if may_survey and len(routine) > FEW_RUNS:
        due[READS] = {number: rank for number, rank in due[READS].items() if number not in routine}
        context.send(Task.SURVEY)
    for pool, ranks in due.items():
        if ranks:
            context.store.control.add_due(pool.name, ranks)
        for _ in range(min(len(ranks), pool.threads)):
            if pool is COLLECTIONS:
                context.send_periodic(Task.COLLECT)
            else:
                context.send(Task.ADVANCE, pool=pool.name)


def advance_now(context: ServiceContext, run: Run) -> None:
    """Like `offer`, but a dispatch or a cancel is made on this thread: it is on a hand-over's path."""
    conditions = context.store.control.conditions()
    if (action := actions.next_action(run, conditions)) and _pool_of(action) is WRITES:
        with context.entering(WRITES.name, WRITES.threads) as entered:
            if entered:
                _advance(context, run, WRITES, action)
                _work_off(context, WRITES)
                return
    offer(context, [run], conditions)


def drain(context: ServiceContext, pool: CallPool) -> None:
    """If the pool is full, the threads that are in it do the work."""
    with context.entering(pool.name, pool.threads) as entered:
        if entered:
            _work_off(context, pool)


def _work_off(context: ServiceContext, pool: CallPool) -> None:
    while not context.stopping.is_set() and (number := context.store.control.pop_due(pool.name)):
        if due := _due_in(context, number, pool):
            _advance(context, due[0], pool, due[1])


def _advance(context: ServiceContext, run: Run, pool: CallPool, action: Action) -> None:
    """Make this request, and those in the same pool that become due for the run after it."""
    with context.entering(f"{pool.name} {run.number}") as alone:
        while alone and _make(context, run, action) and (due := _due_in(context, run.number, pool)):
            run, action = due


def _due_in(context: ServiceContext, number: int, pool: CallPool) -> tuple[Run, Action] | None:
    """The run's next request if it is this pool's. Anything else that is due is passed on."""
    if context.stopping.is_set() or not (run := context.store.runs.get(number)):
        return None
    conditions = context.store.control.conditions()
    action = actions.next_action(run, conditions)
    if action and _pool_of(action) is pool:
        return run, action
    if action:
        offer(context, [run], conditions)
    elif actions.is_unsent(run):
        update(context, number, actions.end_locally)
    return None


def _make(context: ServiceContext, run: Run, action: Action) -> bool:
    """Returns False if the run is to be left alone until the next tick."""
    try:
        _CALLS[action.call](context, run, action.attempt)
    except availability.FAILURES as error:
        if availability.note_failure(context, error):
            log.warning("run %d: %s; the next tick tries again", run.number, error)
            failed = following.read_failed if action.call is Call.READ else following.request_failed
            update_attempt(context, run.number, action.attempt.hfr_id, partial(failed, message=str(error)))
            return False
    return True


def _pool_of(action: Action) -> CallPool:
    return READS if action.call is Call.READ else WRITES


def _read(context: ServiceContext, run: Run, known: Attempt) -> None:
    assert known.github
    record_reads(context, [Read(run, known, availability.read_run(context, known.github.id, known.etag))])


def _cancel(context: ServiceContext, run: Run, known: Attempt) -> None:
    assert known.github
    assert known.stop
    forcing = known.stop.forcing
    if not availability.wait_for_write_turn(context):
        return
    try:
        accepted = context.github.cancel(known.github.id, force=forcing)
    except RefusedError as error:
        log.warning("run %d cannot be cancelled: %s", run.number, error)
        update_attempt(context, run.number, known.hfr_id, partial(following.cancel_forbidden, message=error.message))
        return
    except UnavailableError as error:
        if not availability.note_failure(context, error):
            raise
        accepted = False  # some runs answer every cancel with a 500

    def apply(run: Run, attempt: Attempt, conditions: Conditions) -> None:
        following.cancel_answered(run, attempt, forcing, accepted, conditions.now)

    update_attempt(context, run.number, known.hfr_id, apply)


_CALLS = {Call.DISPATCH: dispatch, Call.READ: _read, Call.CANCEL: _cancel}
