"""A machine's latest health check, and the alerts about health checks."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.model.health_checks import CheckResult, PendingCheck
from hfr_celery.core.model.lab import Testbed
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.core.model.views import TestbedView
from hfr_celery.core.phrases import span
from hfr_celery.core.placement.health_checks import checks_of
from hfr_celery.service.control.health_checks import has_steps_worker
from hfr_celery.service.queries.alerts import Alert
from hfr_celery.service.queries.testbeds import one_per_machine
from hfr_celery.store.connection import Store


class CheckDetails(Struct):
    testbed: str
    test_cases: list[str]
    result: CheckResult | None  # of the latest check that has ended
    pending: PendingCheck | None  # the next one, or the one under way
    log: Sequence[str]  # the last lines of the latest check that has begun
    failures: Sequence[FailedStep]


def check_details(store: Store, testbed: Testbed) -> CheckDetails:
    machine = testbed.machine
    checks = checks_of(machine, store.lab.layout(), store.control.conditions().policy)
    # In this order, a check that ends meanwhile is seen as pending or with its result, and never as neither.
    hold, result = store.orders.holds().get(machine), store.health_checks.results().get(machine)
    log = store.health_checks.log(machine)
    return CheckDetails(
        *(testbed.name, [settings.test_case for _, settings in checks], result, hold.check if hold else None),
        log=log.lines if log else [],
        failures=log.failures if log else [],
    )


def check_alerts(store: Store, testbeds: Sequence[TestbedView], conditions: Conditions) -> Iterator[Alert]:
    for testbed in one_per_machine(testbeds):
        name, result, pending = testbed.name, testbed.last_check, testbed.hold.check if testbed.hold else None
        if result and result.fault and testbed.has_health_check:
            text = f"the health check of {name} cannot run: {result.fault}. Mend it, then `hfr testbed check {name}`"
            yield Alert(f"check fault {testbed.machine}", text, True, True)
        elif result and result.keeps_out and testbed.has_health_check:
            advice = f"`hfr testbed check {name}` tries again, and `hfr testbed release {name}` lets it in"
            age = span(conditions.now - result.ended_at)
            text = f"{name} failed its health check {age} ago, and stays out; {advice}"
            yield Alert(f"check failed {testbed.machine}", text, True, True)
        is_overdue = (
            pending and not pending.worker and conditions.now - pending.due_at > conditions.policy.overdue_after
        )
        if is_overdue and not has_steps_worker(store, conditions):
            text = f"{name} waits for its health check, and no steps worker is running; start one"
            yield Alert(f"check waits {testbed.machine}", text, True)
