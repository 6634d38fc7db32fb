"""The links to all machines, and the errands that are run over them."""

import asyncio
import logging
from collections.abc import Mapping

from hfr_celery.config.topology import Login
from hfr_celery.core.model.machines import OwnFiles
from hfr_celery.core.placement.orders import Remove, Reserve, StandingOrders, due_command
from hfr_celery.testbeds.link import Link
from hfr_celery.testbeds.observations import Observations

log = logging.getLogger(__name__)

_LOGINS_PER_SECOND = 200
_TIME_TO_SHOW = 1  # for the watching loop to report an errand's effect
_PAUSE_AFTER_FAILURE = 30


class Connections:
    def __init__(self, watcher: str) -> None:
        self.observations = Observations(watcher, self._reconcile)
        self.failures: dict[str, str] = {}
        self._links: dict[str, Link] = {}
        self._commands: dict[str, tuple[Reserve | Remove, asyncio.Task[None]]] = {}
        self._running: set[str] = set()
        self._orders: tuple[StandingOrders, OwnFiles] | None = None

    def connect(self, logins: Mapping[str, Login]) -> None:
        for machine, link in list(self._links.items()):
            if logins.get(machine) != link.login:
                self._links.pop(machine).close()
                self.observations.left(machine)
        for place, machine in enumerate([machine for machine in logins if machine not in self._links]):
            self._links[machine] = Link(machine, logins[machine], self.observations, place / _LOGINS_PER_SECOND)

    def follow(self, orders: StandingOrders, own_files: OwnFiles) -> None:
        if self._orders and self._orders[0] == orders and self._orders[1].hold == own_files.hold:
            return
        self._orders, self.observations.pinned_keys = (orders, own_files), orders.host_keys
        for name, link in self._links.items():
            if (machine := self.observations.machines.get(name)) and machine.offered_key == orders.host_keys.get(name):
                link.retry_now()
            self._reconcile(name)

    def _reconcile(self, name: str) -> None:
        machine = self.observations.machines.get(name)
        if not (machine and self._orders and name in self._links) or name in self._running:
            return
        due = due_command(name, machine, *self._orders, self.observations.now())
        if name in self._commands:
            if self._commands[name][0] == due:
                return
            self._commands.pop(name)[1].cancel()
        self.failures.pop(name, None)
        if due:
            self._running.add(name)
            self._commands[name] = (due, asyncio.create_task(self._run(name, self._links[name], due)))

    async def _run(self, name: str, link: Link, due: Reserve | Remove) -> None:
        """Stays in `_errands` for a while afterwards, so that the same errand is not run again at once."""
        what = f"reserve it as {due.file}" if isinstance(due, Reserve) else f"remove the reservation {list(due.files)}"
        log.info("%s: about to %s", name, what)
        failure = await (link.reserve(due.file) if isinstance(due, Reserve) else link.remove(due.files))
        self._running.discard(name)
        asyncio.get_running_loop().call_soon(self._reconcile, name)
        await asyncio.sleep(_TIME_TO_SHOW)
        if failure:
            self.failures[name] = f"cannot {what}: {failure}"
            log.warning("%s: %s", name, self.failures[name])
            await asyncio.sleep(_PAUSE_AFTER_FAILURE)
        del self._commands[name]
        self._reconcile(name)
