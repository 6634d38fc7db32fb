"""An operator's request for a health check."""

from hfr_celery.core.model.health_checks import Occasion
from hfr_celery.core.model.lab import Testbed
from hfr_celery.core.placement import health_checks
from hfr_celery.errors import HfrError, InputError
from hfr_celery.queues import Task
from hfr_celery.service.commands.testbed_control import find_testbed
from hfr_celery.service.context import ServiceContext


def request_check(context: ServiceContext, name: str) -> Testbed:
    """Make the testbed's check due. It starts as soon as its machine is free."""
    store = context.store
    testbed, machine = find_testbed(store, name)
    lab, conditions = store.lab.layout(), store.control.conditions()
    if not health_checks.checks_of(testbed.machine, lab, conditions.policy):
        example = f"health_checks: {{{testbed.node}: NAME_OF_A_TEST_CASE}}"
        raise InputError(f"the node {testbed.node} has no health check; add `{example}` to the settings")
    if machine.problem is not None:
        raise HfrError(f"{name} cannot be reserved for a check: {machine.problem_text}")
    store.orders.change_holds(
        lambda holds: health_checks.request(
            holds, testbed.machine, Occasion.ASKED, lab, conditions.policy, conditions.now
        )
    )
    context.send(Task.SCHEDULE, node=testbed.node)
    context.send(Task.CHECK_HEALTH, machine=testbed.machine)
    return testbed


def withdraw_check(context: ServiceContext, testbed: Testbed) -> None:
    """Unless it is under way or over."""
    context.store.orders.change_holds(lambda holds: health_checks.withdraw(holds, testbed.machine))
