"""The management tick, and what follows a transition."""

from hfr_celery.core.blocking import failures
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.campaigns import applying
from hfr_celery.core.lifecycle import actions
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.runs import Run, State
from hfr_celery.queues import Role, Task
from hfr_celery.service.campaigns import finishing
from hfr_celery.service.changes import update
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import assessing, health_checks, leftovers, recovery, redis_check, scheduler
from hfr_celery.service.github import calls


def tick(context: ServiceContext, *, extra: bool = False) -> None:
    """Find whatever is due or overdue. An `extra` one catches up after a pause, and does not count as a tick."""
    store, policy = context.store, context.settings.policy
    if not extra:
        if not store.control.once_per("tick", 0.6 * policy.tick_interval):  # several beats may be sending them
            return
        store.control.begin_tick(policy)
    redis_check.check(context)
    conditions, lab = store.control.conditions(), store.lab.layout()
    machines = store.lab.machines(lab.on_machine)
    _clear_orphaned_locks(context, lab)
    _check_runs(context, lab, machines, conditions)
    health_checks.tend(context, lab, machines, conditions)
    if conditions.brakes or store.learning.is_assessment_due():
        assessing.assess(context)
    tally = store.runs.workload().by_node
    for pool in {lab.pool_of(node) for node, counts in tally.items() if counts.total()}:
        scheduler.schedule(context, pool[0])
    _send_github_work(context, machines, conditions)
    for task in (Task.EXPORT, Task.MONITOR, Task.SWEEP):
        context.send_periodic(task)
    finishing.finish_soon(context)
    if applying.abandoned(store.campaigns.live(), conditions):
        context.send_periodic(Task.RESUME_APPLY)
    if store.requests.any_unanswered():
        context.send(Task.RESEND_REQUESTS)
    store.notices.pulse(Role.CONTROL, conditions.now)


def after_transition(context: ServiceContext, number: int, source: State, target: State) -> None:
    if not (run := context.store.runs.get(number)):
        return
    if target is State.CANCELED:
        return  # the transition out of it follows at once
    if run.needs_assessment or (target is State.RUNNING and context.store.learning.is_assessment_due()):
        assessing.assess(context)  # first, as it may take out the machine that has just become free
    if target is not State.STARTED and (source, target) != (State.STARTED, State.RUNNING):
        scheduler.schedule(context, run.spec.node)
    calls.advance_now(context, run)
    if target is State.FINISHED:
        finishing.finish_soon(context)


def _check_runs(context: ServiceContext, lab: Lab, machines: dict[str, Machine], conditions: Conditions) -> None:
    def machines_of(node: str) -> list[Machine]:
        return [machines[name] for name in lab.machines_of(node)]

    def check(run: Run, conditions: Conditions) -> Run:
        actions.check_timers(run, conditions, machines_of)
        return run

    runs = context.store.runs
    active = list(runs.each(numbers := runs.active()))
    if len(active) < len(numbers) and set(runs.active()) & (set(numbers) - {run.number for run in active}):
        recovery.report_damage(context)
    checked = (update(context, run.number, check) if actions.has_timers(run) else run for run in active)
    calls.offer(context, list(filter(None, checked)), conditions)


def _clear_orphaned_locks(context: ServiceContext, lab: Lab) -> None:
    """A lock is taken and released with its run, so only the loss of a record leaves one behind."""
    store = context.store
    locks = store.lab.locks(lab.on_machine)
    claims = {(run.current.claim, run.current.hfr_id) for run in store.runs.each(store.runs.active()) if run.current}
    for machine, owner in locks.items() - claims:
        run = store.runs.get(store.runs.numbers_of([owner]).get(owner, 0))
        if not (run and run.current and run.current.hfr_id == owner):
            store.lab.clear_lock(machine, owner)


def _send_github_work(context: ServiceContext, machines: dict[str, Machine], conditions: Conditions) -> None:
    store = context.store
    failures.forget_old_rate_limit(conditions)
    store.runs.transaction().commit(conditions)
    if failures.is_probe_due(conditions):
        context.send(Task.PROBE)
    if conditions.github_block:
        return
    if store.runs.to_search():
        context.send(Task.SEARCH)
    if leftovers.to_check(store, machines, conditions):
        context.send(Task.CLEAR_LEFTOVERS)
