"""Looks in run titles for the dispatches whose runs are not known."""

from collections.abc import Collection
from functools import partial

from hfr_celery.core.lifecycle import dispatching, following
from hfr_celery.core.model.attempts import WorkflowRun
from hfr_celery.queues import Task
from hfr_celery.service.changes import update_attempt
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability, calls

_ROUNDING = 2  # GitHub's times are whole seconds


def search(context: ServiceContext) -> None:
    """One pass over the list serves all of them."""
    store = context.store
    conditions = store.control.conditions()
    sought = {
        attempt.hfr_id: (run, conditions.now - (attempt.sent_at or conditions.now))
        for run in store.runs.each(store.runs.to_search())
        for attempt in run.all_attempts()
        if dispatching.is_search_due(run, attempt, conditions.now)
    }
    if conditions.github_block or not sought:
        return
    try:
        found, ages = _scan(context, sought, max(age for _, age in sought.values()))
    except availability.FAILURES as error:
        if availability.note_failure(context, error):
            for hfr_id, (run, _) in sought.items():
                update_attempt(context, run.number, hfr_id, partial(following.request_failed, message=str(error)))
        return
    for hfr_id, (run, age) in sought.items():
        route = store.control.route(run.spec.route_key)
        # Only a run that was made about then can be this one. Later ones have no title for a while either.
        untitled = ages.get(route.first_title, ()) if route else ()
        may_be_untitled = any(age - conditions.policy.settle_time <= other <= age + _ROUNDING for other in untitled)
        rule = (
            partial(dispatching.found, made=found[hfr_id])
            if hfr_id in found
            else partial(dispatching.not_found, may_be_untitled=may_be_untitled)
        )
        update_attempt(context, run.number, hfr_id, rule)
    known = [sought[hfr_id][0] for hfr_id in found]
    for node in {run.spec.node for run in known}:
        context.send(Task.SCHEDULE, node=node)
    calls.offer(context, store.runs.each([run.number for run in known]), store.control.conditions())


def _scan(
    context: ServiceContext, hfr_ids: Collection[str], seconds: float
) -> tuple[dict[str, WorkflowRun], dict[str | None, list[float]]]:
    """The runs whose titles show these ids, and the ages of the runs with each title."""
    found: dict[str, WorkflowRun] = {}
    ages: dict[str | None, list[float]] = {}
    for run, age in context.github.runs_of_last(seconds):
        ages.setdefault(run.display_title, []).append(age)
        found |= {hfr_id: run for hfr_id in hfr_ids if hfr_id in (run.display_title or "")}
        if len(found) == len(hfr_ids):
            break
    return found, ages
