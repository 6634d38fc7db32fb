"""Reads the runs on assigned testbeds about once a second, so that a machine is released as soon as its run ends."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from hfr_celery.core.lifecycle import lookout
from hfr_celery.core.model.runs import Run, State
from hfr_celery.errors import HfrError
from hfr_celery.github.errors import RefusedError, UnavailableError
from hfr_celery.queues import READS, Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.service.github.reads import Read, record_reads

_NO_ETAGS, _NO_ETAGS_FOR = "no etags", 3600  # without them every read costs quota, so the ticks have to do
_ROUNDS_AT_ONCE = 3  # one slow answer does not keep the other runs from being read


def look_out(context: ServiceContext) -> None:
    """One round, which sets off the next. If that is lost, a tick starts over."""
    store = context.store
    conditions = store.control.conditions()
    runs = [run for run in store.runs.each(store.runs.active()) if lookout.is_awaited(run, conditions.now)]
    if not runs or conditions.github_block or store.control.is_busy(_NO_ETAGS):
        return
    pause = lookout.round_time(runs)
    if not store.control.once_per("look out", 0.9 * pause):
        context.send_after(pause / 4, Task.LOOK_OUT)  # this early call may have taken the place of the next round's
        return
    context.send_after(pause, Task.LOOK_OUT)
    with context.entering("look out", _ROUNDS_AT_ONCE) as entered:
        if entered:
            runs = _changed_in_lists(context, runs, conditions.now) if lookout.needs_list(runs) else runs
            with ThreadPoolExecutor(lookout.READS_PER_SECOND) as threads:
                list(threads.map(partial(_read, context), runs))


def _changed_in_lists(context: ServiceContext, runs: Sequence[Run], now: float) -> list[Run]:
    routes = map(context.store.control.route, {run.spec.route_key for run in runs})
    try:
        listings = [context.github.in_progress.of(file) for file in {route.file for route in routes if route}]
    except availability.FAILURES as error:
        _note(context, error)
        listings = []
    in_progress = {github_id for listing in listings for github_id in listing.ids}
    return lookout.to_read(runs, in_progress, sum(listing.requests for listing in listings), now)


def _read(context: ServiceContext, run: Run) -> None:
    attempt = run.attempts[-1]
    assert attempt.github
    with context.entering(f"{READS.name} {run.number}") as is_alone:
        try:
            answer = context.github.read_run(attempt.github.id, attempt.etag) if is_alone else None
            if answer and not answer.etag:
                context.store.control.once_per(_NO_ETAGS, _NO_ETAGS_FOR)
            if answer and (answer.run or run.state is State.STARTED):  # how long it was queued counts too
                record_reads(context, [Read(run, attempt, answer)])
        except availability.FAILURES as error:
            _note(context, error)


def _note(context: ServiceContext, error: HfrError) -> None:
    """What concerns one request is left to the tick's own reads, which probe GitHub as well."""
    if not isinstance(error, RefusedError | UnavailableError):
        availability.note_failure(context, error)
