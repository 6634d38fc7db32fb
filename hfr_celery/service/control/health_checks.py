"""The tick's part in health checks: it makes them due, and offers them to the steps workers."""

from collections.abc import Mapping

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.model.holds import HoldPhase, Holds
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.runs import State
from hfr_celery.core.placement import health_checks
from hfr_celery.queues import Role, Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store


def tend(context: ServiceContext, lab: Lab, machines: Mapping[str, Machine], conditions: Conditions) -> None:
    store, policy, now = context.store, conditions.policy, conditions.now
    if not (policy.health_checks or any(hold.check for hold in store.orders.holds().values())):
        return
    results, idle = store.health_checks.results(), _idle_machines(store, lab, machines, conditions)

    def apply(holds: Holds) -> Holds:
        health_checks.tend(holds, results, idle, lab, policy, now)
        return holds

    placed = store.orders.change_holds(apply).placed
    for name in health_checks.due(placed, now):
        if placed[name].phase is HoldPhase.IN_PLACE or (name in machines and machines[name].is_free):
            context.send_periodic(Task.CHECK_HEALTH, machine=name)


def has_steps_worker(store: Store, conditions: Conditions) -> bool:
    return conditions.now - store.notices.pulses().get(Role.STEPS, 0) <= conditions.policy.overdue_after


def _idle_machines(store: Store, lab: Lab, machines: Mapping[str, Machine], conditions: Conditions) -> set[str]:
    """None while no worker would check them, since their holds would then keep them from everybody."""
    if not has_steps_worker(store, conditions):
        return set()
    tally = store.runs.tally().by_node
    busy_nodes = (node for node, counts in tally.items() if counts[State.QUEUED] or counts[State.STARTED])
    wanted = {name for node in busy_nodes for name in lab.machines_of(node)}
    free = {name for name, machine in machines.items() if machine.is_free} - wanted
    return free - store.lab.locks(free).keys()
