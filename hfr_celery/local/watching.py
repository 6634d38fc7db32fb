"""For commands that act on testbeds, which need a watcher even while HFR is stopped."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from hfr_celery.config.environment import Environment
from hfr_celery.core.lifecycle import operations
from hfr_celery.core.model.machines import Machine, Problem
from hfr_celery.core.placement.orders import due_command
from hfr_celery.local.access import open_context
from hfr_celery.service.changes import update
from hfr_celery.service.commands.testbed_control import find_testbed
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store

_POLL = 0.02
_WAIT_FOR_ALL, _WAIT_FOR_ONE = 3, 12


@contextmanager
def open_watched(testbed: str | None = None) -> Iterator[ServiceContext]:
    """Gives a context once `testbed`, or every testbed, has been looked at."""
    has_settings = Environment.read().config_path.exists()
    with open_context(create=has_settings) as context, ExitStack() as cleanup:
        store = context.store
        if has_settings and not store.lab.is_watched():
            from hfr_celery.config.topology import read_testbeds

            files = read_testbeds(context.settings.dir_testbeds)
            store.watching.publish_layout(sorted((file.testbed for file in files), key=lambda found: found.name))
            cleanup.enter_context(_watching(context))
        if testbed:
            wait_for_machine(store, testbed, lambda machine: machine.was_tried)
        elif store.lab.is_watched():
            _wait(lambda: _is_in_order(store), _WAIT_FOR_ALL)
        yield context


def release_experiments(context: ServiceContext) -> None:
    """After the last worker has stopped: queues its experiments again, and frees the machines reserved for them."""
    store = context.store
    if store.lab.is_watched():
        return
    wanted, own_files = store.orders.standing().experiments, store.lab.own_files()
    for number in store.runs.numbers_of(list(wanted.values())).values():
        update(context, number, operations.put_back)

    def is_ours(machine: Machine) -> bool:
        return bool(machine.reservation and any(map(own_files.hfr_id_in, machine.reservation.files)))

    def is_settled(machine: Machine) -> bool:
        return machine.was_tried and (machine.problem is not None or not is_ours(machine))

    machines = store.lab.machines(store.lab.layout().on_machine)
    if names := [name for name, machine in machines.items() if name in wanted or is_ours(machine)]:
        with _watching(context):
            _wait(lambda: all(map(is_settled, store.lab.machines(names).values())), _WAIT_FOR_ONE)


def wait_for_machine(store: Store, testbed: str, condition: Callable[[Machine], bool]) -> Machine:
    """The machine once it meets the condition, or as it is when there is no point in waiting longer."""

    def is_settled() -> bool:
        machine = find_testbed(store, testbed)[1]
        return condition(machine) or machine.problem is Problem.UNREACHABLE or not store.lab.is_watched()

    _wait(is_settled, _WAIT_FOR_ONE)
    return find_testbed(store, testbed)[1]


def _is_in_order(store: Store) -> bool:
    """Every machine has been seen, and what was due on it, such as the end of a hold, is done."""
    orders, own_files, now = store.orders.standing(), store.lab.own_files(), store.control.now()
    return store.lab.has_layout() and all(
        machine.was_tried and not due_command(name, machine, orders, own_files, now)
        for name, machine in store.lab.machines(store.lab.layout().on_machine).items()
    )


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
