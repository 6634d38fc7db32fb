"""For commands that act on testbeds, which need a watcher even while HFR is stopped."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from hfr_celery.config.environment import Environment
from hfr_celery.core.machines import NOT_WATCHED, Machine
from hfr_celery.local.access import open_context
from hfr_celery.service.context import Context
from hfr_celery.service.testbed_control import find_testbed
from hfr_celery.store.connection import Store

_POLL = 0.02
_WAIT_FOR_ALL, _WAIT_FOR_ONE = 3, 12


@contextmanager
def open_watched(testbed: str | None = None) -> Iterator[Context]:
    """Gives a context once `testbed`, or every testbed, has been looked at."""
    has_settings = Environment.read().config_path.exists()
    with open_context(create=has_settings) as context, ExitStack() as cleanup:
        store = context.store
        if has_settings and not store.lab.is_watched():
            from hfr_celery.config.topology import read_testbeds
            from hfr_celery.testbeds.watcher import Watcher

            files = read_testbeds(context.settings.dir_testbeds)
            store.watching.publish_layout(sorted((file.testbed for file in files), key=lambda found: found.name))
            watcher = Watcher(store, context.settings.dir_testbeds, lambda _: None)
            watcher.start()
            cleanup.callback(watcher.stop)
            _wait(store.lab.is_watched, _WAIT_FOR_ALL)
        if testbed:
            wait_for_machine(store, testbed, lambda machine: machine.problem != NOT_WATCHED)
        elif store.lab.is_watched():
            names = store.lab.layout().on_machine
            _wait(lambda: all(m.problem != NOT_WATCHED for m in store.lab.machines(names).values()), _WAIT_FOR_ALL)
        yield context


def wait_for_machine(store: Store, testbed: str, condition: Callable[[Machine], bool]) -> Machine:
    """The machine once it meets the condition, or as it is when there is no point in waiting longer."""

    def is_settled() -> bool:
        machine = find_testbed(store, testbed)[1]
        return condition(machine) or machine.problem not in (None, NOT_WATCHED) or not store.lab.is_watched()

    _wait(is_settled, _WAIT_FOR_ONE)
    return find_testbed(store, testbed)[1]


def _wait(condition: Callable[[], bool], seconds: float) -> None:
    give_up_at = time.monotonic() + seconds
    while not condition() and time.monotonic() < give_up_at:
        time.sleep(_POLL)
