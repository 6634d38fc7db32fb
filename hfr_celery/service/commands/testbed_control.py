"""An operator's changes to testbeds. The watcher carries them out."""

from hfr_celery.core.model.lab import Testbed
from hfr_celery.core.model.machines import Hold, Machine, Reservation
from hfr_celery.core.placement.orders import REMOVAL_TIME, Removal
from hfr_celery.errors import HfrError, InputError
from hfr_celery.queues import Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store

_LONGEST_HOLD = 10 * 365 * 24 * 3600


def find_testbed(store: Store, name: str) -> tuple[Testbed, Machine]:
    testbeds = {testbed.name: testbed for testbed in store.lab.layout().testbeds}
    if name not in testbeds:
        from hfr_celery.config.validation import nearest

        raise InputError(f"there is no testbed '{name}'" + nearest(name, testbeds))
    machine = testbeds[name].machine
    return testbeds[name], store.lab.machines([machine])[machine]


def hold(context: ServiceContext, name: str, reason: str, seconds: float | None = None) -> Hold:
    """Reserve the testbed's machine as soon as it is free, for `seconds` from now or until it is released."""
    testbed, _ = find_testbed(context.store, name)
    if not reason.strip():
        raise InputError("a hold needs a reason, so that others know why the machine is taken")
    if seconds is not None and not 0 < seconds <= _LONGEST_HOLD:
        raise InputError("a hold's time must be more than zero and at most ten years")
    now = context.store.control.now()
    order = Hold(reason.strip(), now, None if seconds is None else now + seconds)
    context.store.orders.hold(testbed.machine, order)
    context.send(Task.SCHEDULE, node=testbed.node)
    return order


def end_hold(context: ServiceContext, name: str) -> bool:
    """Whether there was one."""
    testbed, _ = find_testbed(context.store, name)
    if order := context.store.orders.holds().get(testbed.machine):
        context.store.orders.end_hold(testbed.machine, order)
        context.send(Task.SCHEDULE, node=testbed.node)
    return order is not None


def removable_reservation(store: Store, name: str) -> Reservation | None:
    testbed, machine = find_testbed(store, name)
    if machine.problem is not None:
        raise HfrError(f"{name} is unreachable: {machine.problem_text}")
    if hfr_id := store.orders.standing().experiments.get(testbed.machine):
        raise InputError(f"an experiment has {name}; `hfr cancel {hfr_id}` stops it and releases the machine")
    return machine.reservation


def remove_reservation(store: Store, name: str, reservation: Reservation) -> None:
    """Only if that very reservation is still there."""
    testbed, _ = find_testbed(store, name)
    store.orders.remove(testbed.machine, Removal(reservation, store.control.now() + REMOVAL_TIME))


def trust(store: Store, name: str, fingerprint: str) -> None:
    store.orders.trust(find_testbed(store, name)[0].machine, fingerprint)
