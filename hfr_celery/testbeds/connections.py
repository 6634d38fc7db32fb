"""The links to all machines, and the commands that are carried out over them."""

import asyncio
import logging
import time
from collections.abc import Mapping
from pathlib import Path

from hfr_celery.config.logins import Login
from hfr_celery.config.testbed_file import TestbedFile
from hfr_celery.core.model.machines import Machine, OwnFiles
from hfr_celery.core.placement.lease import ActingTime
from hfr_celery.core.placement.orders import Command, Remove, Reserve, Rewrite, StandingOrders, due_command
from hfr_celery.ssh.connecting import Connector
from hfr_celery.ssh.host_keys import KeyStore
from hfr_celery.testbeds import notes
from hfr_celery.testbeds.hostless import HostlessLink
from hfr_celery.testbeds.link import SshLink
from hfr_celery.testbeds.observations import Observations
from hfr_celery.testbeds.pins import CachedPins

log = logging.getLogger(__name__)

Link = SshLink | HostlessLink

# In groups, since machines that come into sight together share their scheduling passes.
_LOGINS_TOGETHER, _PAUSE_BETWEEN_LOGINS = 25, 0.2
_PAUSE_BEFORE_REPEAT = 1  # seconds before a machine gets the same command again
_PAUSE_AFTER_FAILURE = 30
_COMMAND_TIME = 2  # seconds; a host that takes longer does not hold up a stop


class Connections:
    def __init__(self, watcher: str, known_hosts: Path) -> None:
        self.observations = Observations(watcher, self._reconcile)
        self.pins, self.acting_time = CachedPins(), ActingTime()
        self.failures: dict[str, str] = {}  # machine -> why its command failed
        self._connector = Connector(KeyStore(self.pins, known_hosts))
        self._links: dict[Login | None, Link] = {}
        self._link_to: dict[str, Link] = {}  # by machine
        self._commands: dict[str, tuple[Command, asyncio.Task[None]]] = {}  # under way, or pausing afterwards
        self._under_way: set[str] = set()
        self._written_notes: dict[str, str] = {}
        self._orders: tuple[StandingOrders, OwnFiles] | None = None
        self._is_behind = False  # a command was due while this watcher was not allowed to act

    async def let_commands_end(self) -> None:
        """Before links are closed. Some hosts then kill the shell, and half a reservation would be nobody's."""
        give_up_at = time.monotonic() + _COMMAND_TIME
        while self._under_way and time.monotonic() < give_up_at:
            await asyncio.sleep(_COMMAND_TIME / 100)

    async def disconnect(self) -> None:
        await self.let_commands_end()
        self.connect({})

    def connect(self, files: Mapping[str, TestbedFile]) -> None:
        """Watch these machines and no others. Machines with one login share a connection."""
        locks: dict[Login | None, dict[str, str]] = {}
        for machine, file in files.items():
            locks.setdefault(file.login, {})[machine] = file.testbed.lock
        for machine, link in list(self._link_to.items()):
            if machine not in files or self._links.get(files[machine].login) is not link:
                del self._link_to[machine]
                self.observations.left(machine)
        for login in self._links.keys() - locks.keys():
            self._links.pop(login).close()
        if not self._links:
            self._connector.close()
        for place, login in enumerate([login for login in locks if login not in self._links]):
            delay = place // _LOGINS_TOGETHER * _PAUSE_BETWEEN_LOGINS
            self._links[login] = (
                SshLink(login, self._connector, self.observations, delay) if login else HostlessLink(self.observations)
            )
        for login, link in self._links.items():
            self._link_to |= dict.fromkeys(locks[login], link)
            link.watch(locks[login])

    def settled_machines(self) -> dict[str, Machine]:
        """As they are seen now, without those that a command is about to change."""
        return {name: machine for name, machine in self.observations.machines.items() if name not in self._under_way}

    def follow(self, orders: StandingOrders, own_files: OwnFiles, lease_asked_at: float) -> None:
        """The orders were read under the lease that was asked for then."""
        is_new = not self._orders or self._orders[0] != orders or self._orders[1].hold != own_files.hold
        self._orders = (orders, own_files)
        self.acting_time.renewed(lease_asked_at)
        for link in self._links.values():
            if (key := link.offered_key) and self.pins.pinned(key.address) == (key.fingerprint, True):
                link.retry_now()
        if is_new or self._is_behind:
            self._is_behind = False
            for name in self._link_to:
                self._reconcile(name)

    def _reconcile(self, name: str) -> None:
        if name in self._under_way:
            return
        due = self._due(name)
        if name in self._commands:
            if self._commands[name][0] == due:
                return
            self._commands.pop(name)[1].cancel()
        self.failures.pop(name, None)
        if due:
            self._under_way.add(name)
            self._commands[name] = (due, asyncio.create_task(self._carry_out(name, due)))

    def _due(self, name: str) -> Command | None:
        machine = self.observations.machines.get(name)
        if not (machine and machine.problem is None and self._orders and name in self._link_to):
            return None
        orders, own_files = self._orders
        if due := due_command(name, machine, orders, own_files, self.observations.now()):
            return due
        is_held = machine.reservation and own_files.hold in machine.reservation.files
        is_outdated = is_held and self._written_notes.get(name) != self._note(name, own_files.hold)
        return Rewrite(own_files.hold) if is_outdated else None

    def _note(self, name: str, file: str) -> str:
        assert self._orders
        orders, own_files = self._orders
        hfr_id = own_files.hfr_id_in(file)
        return notes.of_attempt(hfr_id) if hfr_id else notes.of_hold(orders.holds[name])

    async def _carry_out(self, name: str, command: Command) -> None:
        may_act = self.acting_time.includes(time.monotonic())
        if not may_act or command != self._due(name):
            self._is_behind |= not may_act
            self._under_way.discard(name)
            del self._commands[name]
            if may_act:
                self._reconcile(name)
            return
        note = "" if isinstance(command, Remove) else self._note(name, command.file)
        log.log(
            logging.DEBUG if isinstance(command, Rewrite) else logging.INFO, "%s: about to %s", name, _worded(command)
        )
        failure = await self._link_to[name].carry_out(name, command, note)
        self._written_notes[name] = note
        self._under_way.discard(name)
        asyncio.get_running_loop().call_soon(self._reconcile, name)
        if failure:
            self.failures[name] = f"cannot {_worded(command)}: {failure}"
            log.warning("%s: %s", name, self.failures[name])
        await asyncio.sleep(_PAUSE_AFTER_FAILURE if failure else _PAUSE_BEFORE_REPEAT)
        del self._commands[name]
        self._reconcile(name)


def _worded(command: Command) -> str:
    if isinstance(command, Remove):
        return f"remove the reservation {list(command.files)}"
    return f"reserve it as {command.file}" if isinstance(command, Reserve) else f"rewrite {command.file}"
