"""Ends the doubt whether Redis has forgotten something, once GitHub's list shows no dispatch that it lacks."""

import logging
from functools import partial

from hfr_celery.core.lifecycle import recovering
from hfr_celery.core.lifecycle.recovering import Dispatch
from hfr_celery.core.model.doubts import Doubt
from hfr_celery.core.model.runs import Run
from hfr_celery.core.phrases import counted
from hfr_celery.service.changes import update
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.github import availability
from hfr_celery.store.connection import Store

log = logging.getLogger(__name__)


def resolve(context: ServiceContext) -> None:
    """Dispatching waits for it. While GitHub does not answer, every tick tries again."""
    store = context.store
    recovery.restore(context)
    if not (doubt := store.doubts.current()) or doubt.is_damaged:
        return
    try:
        if not _check_with_github(context, doubt):
            return
    except availability.FAILURES as error:
        availability.note_failure(context, error)
        return
    store.doubts.end(doubt)


def _check_with_github(context: ServiceContext, doubt: Doubt) -> bool:
    """Whether every forgotten dispatch is now followed."""
    store, conditions = context.store, context.store.control.conditions()
    campaigns = [campaign for campaign in store.campaigns.live() if not campaign.is_over]
    if not (campaigns and _has_workflows(store)):
        return True
    if conditions.github_block:
        return False
    since = max(doubt.known_until or 0, min(campaign.started_at for campaign in campaigns))
    dispatches, titles = recovery.unknown_dispatches(context, since)
    adopted = [
        _adopt(context, run, own) for run, own in recovery.with_dispatches(store.runs.all(campaigns), dispatches)
    ]
    if not (doubt.was_damaged or any(adopted)):
        return True
    if not doubt.was_damaged:
        found = counted(sum(adopted), "forgotten run")
        text = f"Redis has lost data: it came back rolled back. HFR has found {found} on GitHub, and follows those"
        log.warning("%s", text)
        store.doubts.note_loss(text, [], is_news=True)
    # GitHub takes a moment to give a new run the title that shows its id.
    untitled = (titles.get(route.first_title) for route in store.control.routes())
    return not any(age is not None and age < conditions.policy.first_retry_wait for age in untitled)


def _adopt(context: ServiceContext, run: Run, dispatches: list[Dispatch]) -> bool:
    route = context.store.control.route(run.spec.route_key)
    rule = partial(recovering.adopt, dispatches=dispatches, id_input=route.id_input if route else "")
    return bool(update(context, run.number, rule))


def _has_workflows(store: Store) -> bool:
    if any(queue.workflow_ref for queue in store.runs.queues()):
        return True
    return any(not run.spec.is_experiment for run in store.runs.each(store.runs.active()))
