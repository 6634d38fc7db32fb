"""The tasks that HFR sends to itself."""

import logging

from hfr_celery.core.model.runs import State
from hfr_celery.queues import Task
from hfr_celery.service.campaigns import finishing
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import assessing, leftovers, management, scheduler
from hfr_celery.service.github import availability, calls, lookout, search, survey
from hfr_celery.service.monitor import exporting, monitoring
from hfr_celery.tasks.base import hint

log = logging.getLogger(__name__)

hint(Task.TICK)(management.tick)


@hint(Task.TRANSITION, visible=True)
def transition(context: ServiceContext, run: int, source: str, target: str, reason: str, name: str, hfr_id: str) -> str:
    text = f"run {run} ({name}{f', {hfr_id}' if hfr_id else ''}): {source} -> {target}: {reason}"
    log.info("%s", text)
    management.after_transition(context, run, State(source), State(target))
    return text


@hint(Task.SCHEDULE)
def schedule(context: ServiceContext, node: str) -> None:
    scheduler.schedule(context, node)
    if not context.store.runs.under_way(node):  # else a campaign can hardly have ended, and the tick looks anyway
        finishing.finish_soon(context)


@hint(Task.ASSESS)
def assess(context: ServiceContext) -> None:
    assessing.assess(context)
    finishing.finish_soon(context)


@hint(Task.FOLLOW)
def follow(context: ServiceContext, run: int) -> None:
    calls.offer(context, context.store.runs.each([run]), context.store.control.conditions())


@hint(Task.ADVANCE)
def advance_runs(context: ServiceContext, pool: str) -> None:
    calls.drain(context, calls.POOLS[pool])


@hint(Task.RUN_STEPS)
def run_steps(context: ServiceContext, run: int) -> None:
    from hfr_celery.service.stages import runner  # only a steps worker needs all that this imports

    runner.run_due_stage(context, run)


@hint(Task.COLLECT)
def collect(context: ServiceContext) -> None:
    from hfr_celery.service.collecting import collector  # only a plan with `results` needs all that this imports

    collector.drain(context)


@hint(Task.RESUME_APPLY, one_at_a_time=True)
def resume_apply(context: ServiceContext) -> None:
    from hfr_celery.service.campaigns import applying  # it imports all of planning

    applying.finish_abandoned(context)


@hint(Task.CHECK_HEALTH)
def check_health(context: ServiceContext, machine: str) -> None:
    from hfr_celery.service.stages import health_check

    health_check.run_due_check(context, machine)


@hint(Task.SWEEP)
def sweep(context: ServiceContext) -> None:
    from hfr_celery.service.stages import runner

    runner.sweep(context)


hint(Task.SURVEY, one_at_a_time=True)(survey.survey)
hint(Task.LOOK_OUT)(lookout.look_out)
hint(Task.SEARCH, one_at_a_time=True)(search.search)
hint(Task.PROBE, one_at_a_time=True)(availability.probe)
hint(Task.CLEAR_LEFTOVERS, one_at_a_time=True)(leftovers.clear)
hint(Task.EXPORT, one_at_a_time=True)(exporting.export)
hint(Task.FINISH, one_at_a_time=True)(finishing.finish)
hint(Task.MONITOR, one_at_a_time=True)(monitoring.monitor)
