"""The tasks that HFR sends to itself."""

import logging

from hfr_celery.core.runs import State
from hfr_celery.queues import Task
from hfr_celery.service import advance, exporting, github_health, leftovers, management, review, scheduler, search
from hfr_celery.service.context import Context
from hfr_celery.tasks.base import hint

log = logging.getLogger(__name__)

hint(Task.TICK)(management.tick)


@hint(Task.TRANSITION, visible=True)
def transition(context: Context, run: int, source: str, target: str, reason: str, name: str, hfr_id: str) -> str:
    text = f"run {run} ({name}{f', {hfr_id}' if hfr_id else ''}): {source} -> {target}: {reason}"
    log.info("%s", text)
    management.after_transition(context, run, State(source), State(target))
    return text


@hint(Task.SCHEDULE)
def schedule(context: Context, node: str) -> None:
    scheduler.schedule(context, node)
    management.finish_if_ready(context)


@hint(Task.ADVANCE)
def advance_runs(context: Context, lane: str) -> None:
    advance.drain(context, advance.LANES[lane])


@hint(Task.RUN_STEPS)
def run_steps(context: Context, run: int) -> None:
    from hfr_celery.service import stage_runner  # only a steps worker needs all that this imports

    stage_runner.run_due_stage(context, run)


@hint(Task.SWEEP)
def sweep(context: Context) -> None:
    from hfr_celery.service import stage_runner

    stage_runner.sweep(context)


hint(Task.SEARCH, one_at_a_time=True)(search.search)
hint(Task.PROBE, one_at_a_time=True)(github_health.probe)
hint(Task.CLEAR_LEFTOVERS, one_at_a_time=True)(leftovers.clear)
hint(Task.EXPORT, one_at_a_time=True)(exporting.export)
hint(Task.REVIEW, one_at_a_time=True)(review.review)
