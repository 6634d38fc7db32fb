"""Looks in run titles for the dispatches whose runs are not known."""

from functools import partial

from hfr_celery.core import dispatching
from hfr_celery.core.blocks import Conditions
from hfr_celery.core.runs import Attempt, Run, WorkflowRun
from hfr_celery.queues import Task
from hfr_celery.service import advance, github_health
from hfr_celery.service.changes import update_attempt
from hfr_celery.service.context import Context


def search(context: Context) -> None:
    """One pass over the list serves all of them."""
    store = context.store
    at = store.control.conditions()
    sought = {
        attempt.hfr_id: (run, attempt.sent_at or at.now)
        for run in store.runs.each(store.runs.sought())
        for attempt in run.all_attempts()
        if dispatching.is_search_due(run, attempt, at.now)
    }
    if at.github_block or not sought:
        return
    try:
        found = context.github.find_runs(sought, at.now - min(sent_at for _, sent_at in sought.values()))
    except github_health.FAILURES as error:
        github_health.note_failure(context, error)
        return
    for hfr_id, (run, _) in sought.items():
        update_attempt(context, run.number, hfr_id, partial(_apply, found.get(hfr_id)))
    known = [sought[hfr_id][0] for hfr_id in found]
    for node in {run.spec.node for run in known}:
        context.send(Task.SCHEDULE, node=node)
    advance.offer(context, store.runs.each([run.number for run in known]), store.control.conditions())


def _apply(made: WorkflowRun | None, run: Run, attempt: Attempt, at: Conditions) -> None:
    if made:
        dispatching.found(run, attempt, made, at)
    else:
        dispatching.not_found(run, attempt, at)
