"""Makes the requests to GitHub that are due for runs, on a bounded number of threads."""

import logging
from collections.abc import Iterable
from functools import partial

from hfr_celery.core import agenda, following, stages
from hfr_celery.core.agenda import Action, Call
from hfr_celery.core.blocks import Conditions
from hfr_celery.core.runs import Attempt, Run
from hfr_celery.github.errors import UnavailableError
from hfr_celery.queues import READS, WRITES, Lane, Task
from hfr_celery.service import github_health
from hfr_celery.service.changes import update, update_attempt
from hfr_celery.service.context import Context
from hfr_celery.service.dispatch import dispatch

log = logging.getLogger(__name__)

LANES = {lane.name: lane for lane in (READS, WRITES)}


def offer(context: Context, runs: Iterable[Run], at: Conditions) -> None:
    """Hand whatever is due for these runs to other tasks."""
    due: dict[Lane, dict[int, int]] = {READS: {}, WRITES: {}}
    for run in runs:
        if action := agenda.next_action(run, at):
            due[_lane_of(action)][run.number] = run.rank
        if stages.due(run):
            context.send_periodic(Task.RUN_STEPS, run=run.number)
    for lane, ranks in due.items():
        if ranks:
            context.store.control.add_due(lane.name, ranks)
        for _ in range(min(len(ranks), lane.threads)):
            context.send(Task.ADVANCE, lane=lane.name)


def advance_now(context: Context, run: Run) -> None:
    """Like `offer`, but a dispatch or a cancel is made on this thread: it is on a hand-over's path."""
    at = context.store.control.conditions()
    if (action := agenda.next_action(run, at)) and _lane_of(action) is WRITES:
        context.store.control.add_due(WRITES.name, {run.number: run.rank})
        drain(context, WRITES)
    else:
        offer(context, [run], at)


def drain(context: Context, lane: Lane) -> None:
    """If the lane is full, the threads that are in it do the work."""
    with context.entering(lane.name, lane.threads) as entered:
        while entered and not context.stopping.is_set() and (number := context.store.control.pop_due(lane.name)):
            with context.entering(f"{lane.name} {number}") as alone:
                if alone:
                    _advance(context, number, lane)


def _advance(context: Context, number: int, lane: Lane) -> None:
    while not context.stopping.is_set() and (run := context.store.runs.get(number)):
        at = context.store.control.conditions()
        action = agenda.next_action(run, at)
        if not action or _lane_of(action) is not lane:
            if action:
                offer(context, [run], at)
            elif agenda.is_unsent(run):
                update(context, number, agenda.end_locally)
            return
        try:
            _CALLS[action.call](context, run, action.attempt)
        except github_health.FAILURES as error:
            if github_health.note_failure(context, error):
                log.warning("run %d: %s; the next tick tries again", number, error)
                failed = partial(following.request_failed, message=str(error))
                update_attempt(context, number, action.attempt.hfr_id, failed)
                return


def _lane_of(action: Action) -> Lane:
    return READS if action.call is Call.READ else WRITES


def _read(context: Context, run: Run, known: Attempt) -> None:
    assert known.github
    reading = github_health.read_run(context, known.github.id, known.etag)
    unchanged = known.github
    sighting = context.store.lab.sightings([known.github.id]).get(known.github.id)
    lab = context.store.lab.layout()

    def apply(run: Run, attempt: Attempt, at: Conditions) -> None:
        if sighting:
            following.credit(run, attempt, sighting, lab, at.now)
        if attempt.read_after != known.read_after:
            return  # another worker has read it meanwhile, maybe later than this one
        if reading:
            following.reported(run, attempt, reading.run or unchanged, reading.etag, at)
        else:
            following.denied(run, attempt, at)

    update_attempt(context, run.number, known.hfr_id, apply)


def _cancel(context: Context, run: Run, known: Attempt) -> None:
    assert known.github
    assert known.stop
    forcing = known.stop.forcing
    if not github_health.wait_for_write_turn(context):
        return
    try:
        accepted = context.github.cancel(known.github.id, force=forcing)
    except UnavailableError as error:
        if not github_health.note_failure(context, error):
            raise
        accepted = False  # some runs answer every cancel with a 500

    def apply(run: Run, attempt: Attempt, at: Conditions) -> None:
        following.cancel_answered(run, attempt, forcing, accepted, at.now)

    update_attempt(context, run.number, known.hfr_id, apply)


_CALLS = {Call.DISPATCH: dispatch, Call.READ: _read, Call.CANCEL: _cancel}
