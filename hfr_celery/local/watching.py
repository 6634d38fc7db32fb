"""For commands that act on testbeds, which need a watcher even while HFR is stopped."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import starmap
from math import inf

from msgspec.structs import replace

from hfr_celery.config.environment import Environment
from hfr_celery.core.lifecycle import operations
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.machines import Machine, Problem
from hfr_celery.core.placement.orders import Remove, due_command
from hfr_celery.local.access import open_context
from hfr_celery.service.changes import update
from hfr_celery.service.commands.testbed_control import find_testbed
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store

_POLL = 0.02
_WAIT_FOR_ALL, _WAIT_FOR_ONE = 3, 12


@contextmanager
def open_watched(name: str | None = None) -> Iterator[ServiceContext]:
    """Gives a context once the testbed or node of that name, or else every testbed, has been looked at."""
    has_settings = Environment.read().config_path.exists()
    with open_context(create=has_settings) as context, ExitStack() as cleanup:
        store = context.store
        if has_settings and not store.lab.is_watched():
            from hfr_celery.config.topology import read_testbeds

            files = read_testbeds(context.settings.dir_testbeds)
            store.watching.publish_layout(sorted((file.testbed for file in files), key=lambda found: found.name))
            cleanup.enter_context(_watching(context))
        if name:
            lab = store.lab.layout()
            names = {testbed.machine for testbed in lab.testbeds if name in (testbed.name, testbed.node)}
            _wait_while_watched(store, lambda: all(m.was_tried for m in store.lab.machines(names).values()))
        elif store.lab.is_watched():
            _wait(lambda: _is_in_order(store), _WAIT_FOR_ALL)
        yield context


def release_machines(context: ServiceContext) -> None:
    """After the last worker has stopped: frees what HFR reserved unasked, except under jobs that are on GitHub."""
    store = context.store
    if store.lab.is_watched():
        return
    wanted, own_files = store.orders.standing().runs, store.lab.own_files()
    for number in store.runs.numbers_of(list(wanted.values())).values():
        update(context, number, operations.put_back)

    held = [machine for machine, hold in store.orders.holds().items() if hold.is_automatic]
    store.orders.end_automatic_holds(held)
    orders = store.orders.standing()

    def is_ours(name: str, machine: Machine) -> bool:
        """It has a reservation of HFR's that no order calls for any more."""
        seen = replace(machine, problem=None)
        return isinstance(due_command(name, seen, orders, own_files, inf), Remove)

    def is_settled(name: str, machine: Machine) -> bool:
        return machine.was_tried and (machine.problem is not None or not is_ours(name, machine))

    machines = store.lab.machines(store.lab.layout().on_machine)
    freed = {*held, *(wanted.keys() - orders.runs.keys())}
    if names := [name for name, machine in machines.items() if name in freed or is_ours(name, machine)]:
        with _watching(context):
            _wait(lambda: all(starmap(is_settled, store.lab.machines(names).items())), _WAIT_FOR_ONE)


def wait_for_machine(store: Store, testbed: str, condition: Callable[[Machine], bool]) -> Machine:
    """The machine once it meets the condition, or as it is when there is no point in waiting longer."""

    def is_settled() -> bool:
        machine = find_testbed(store, testbed)[1]
        return condition(machine) or machine.problem is Problem.UNREACHABLE or not store.lab.is_watched()

    _wait(is_settled, _WAIT_FOR_ONE)
    return find_testbed(store, testbed)[1]


def wait_for_hold(store: Store, order: Hold) -> tuple[str, Hold] | None:
    """The machine and the hold, if it can be granted now."""
    lab, own_file = store.lab.layout(), store.lab.own_files().hold

    def placed() -> tuple[str, Hold] | None:
        return next((entry for entry in store.orders.holds().items() if entry[1].since == order.since), None)

    def is_decided() -> bool:
        if not (found := placed()):
            names = set(lab.machines_of(order.node)) - store.orders.holds().keys()
            machines = store.lab.machines(names - store.lab.locks(names).keys())
            return not any(machine.is_free for machine in machines.values()) and not placed()
        machine = store.lab.machines([found[0]])[found[0]]
        is_others = machine.reservation is not None and own_file not in machine.reservation.files
        is_out_of_reach = is_others or machine.problem is not None or found[0] in store.orders.standing().in_use
        return found[1].granted_at is not None or is_out_of_reach

    _wait_while_watched(store, is_decided)
    return found if (found := placed()) and found[1].granted_at is not None else None


def wait_for_orders(store: Store) -> None:
    """Until the watcher has done what is due on the machines that it sees."""
    _wait_while_watched(store, lambda: not _has_due_command(store))


def _wait_while_watched(store: Store, condition: Callable[[], bool]) -> None:
    _wait(lambda: condition() or not store.lab.is_watched(), _WAIT_FOR_ONE)


def _has_due_command(store: Store) -> bool:
    orders, own_files, now = store.orders.standing(), store.lab.own_files(), store.control.now()
    machines = store.lab.machines(store.lab.layout().on_machine)
    return any(due_command(name, machine, orders, own_files, now) for name, machine in machines.items())


def _is_in_order(store: Store) -> bool:
    """Every machine has been seen, and what was due on it, such as the end of a hold, is done."""
    machines = store.lab.machines(store.lab.layout().on_machine).values()
    return store.lab.has_layout() and all(machine.was_tried for machine in machines) and not _has_due_command(store)


@contextmanager
def _watching(context: ServiceContext) -> Iterator[None]:
    from hfr_celery.testbeds.watcher import Watcher

    watcher = Watcher(context.store, context.settings.dir_testbeds, lambda _: None)
    watcher.start()
    try:
        _wait(context.store.lab.is_watched, _WAIT_FOR_ALL)
        yield
    finally:
        watcher.stop()


def _wait(condition: Callable[[], bool], seconds: float) -> None:
    give_up_at = time.monotonic() + seconds
    while not condition() and time.monotonic() < give_up_at:
        time.sleep(_POLL)
