"""The watcher: a thread that, while it holds the lease, keeps Redis and the machines in step."""

import asyncio
import logging
import resource
import secrets
import threading
import time
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from redis import RedisError

from hfr_celery.config.environment import Environment
from hfr_celery.core.model.holds import Holds
from hfr_celery.core.model.machines import Machine, OwnFiles
from hfr_celery.core.placement import holding
from hfr_celery.core.placement.orders import StandingOrders
from hfr_celery.store.connection import Store
from hfr_celery.store.watching import Renewal
from hfr_celery.testbeds.connections import Connections
from hfr_celery.testbeds.layout import Layout

log = logging.getLogger(__name__)
T = TypeVar("T")

_ROUND = 1.5  # seconds between renewals of the lease
_TOPOLOGY_INTERVAL = 2
_GATHERING_TIME = 0.02  # after a write, so that a burst of news is written, and scheduled, in a few pieces
_PAUSE_AFTER_ERROR = 0.25
_OPEN_FILES = 16384


class Watcher:
    def __init__(self, store: Store, folder: str | None, on_change: Callable[[Collection[str]], None]) -> None:
        """`on_change` gets the machines about which Redis has news."""
        self._store, self._on_change, self._layout = store, on_change, Layout(store, folder)
        self._id = secrets.token_hex(8)
        self._connections = Connections(self._id, Environment.read().known_hosts)
        self._held_or_awaited: set[str] = set()  # machines whose news may move a hold on
        self._leading, self._writing = asyncio.Event(), asyncio.Lock()
        self._told_failures: dict[str, str] | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._main()), name="watcher", daemon=True)
        # Not the loop's own threads, which slow name look-ups can use up.
        self._threads = ThreadPoolExecutor(4, "watcher")

    def start(self) -> None:
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
        logging.getLogger("asyncssh").setLevel(logging.WARNING)
        self._thread.start()

    def stop(self) -> None:
        self._connections.acting_time.end()
        self._stopping.set()
        with suppress(RedisError):
            if self._leading.is_set():
                self._store.orders.wake()
            self._thread.join(2 * _ROUND)  # one on standby may be taking the lease just now
            if self._leading.is_set():
                self._store.watching.give_up_lease(self._id)

    async def _main(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64, "connect"))
        others = [asyncio.create_task(self._repeat(work)) for work in (self._follow_topology, self._await_news)]
        await self._repeat(self._lead)
        for task in others:
            task.cancel()
        await self._connections.disconnect()

    async def _repeat(self, work: Callable[[], Awaitable[None]]) -> None:
        last_error = ""
        while not self._stopping.is_set():
            try:
                await work()
                last_error = ""
            except Exception as error:  # the links go on, and what they report is written later
                if last_error != (last_error := repr(error)):
                    log.warning("the watcher will try again: %s", error, exc_info=not isinstance(error, RedisError))
                await asyncio.sleep(_PAUSE_AFTER_ERROR)

    async def _lead(self) -> None:
        connections, observations = self._connections, self._connections.observations
        await self._write_news()  # first, or a lease taken again would vouch for stale records
        asked_at = time.monotonic()
        lease, others_renewal = await self._call(self._keep_lease)
        if others_renewal is not None:
            connections.acting_time.saw_renewal_by_other(others_renewal, time.monotonic())
        if lease is Renewal.OTHERS:
            self._leading.clear()
            await connections.disconnect()
            await asyncio.sleep(_ROUND / 3)
            return
        if not self._leading.is_set():
            log.info("this worker now watches the testbeds")
            observations.inherit(await self._call(self._store.watching.last_seen))
        if lease is Renewal.TAKEN or not self._leading.is_set():
            observations.repeat_all()
            self._layout.forget_published()
        orders = await self._call(self._read_orders, connections.settled_machines(), dict(connections.failures))
        connections.follow(*orders, lease_asked_at=asked_at)
        self._leading.set()
        await self._call(self._store.orders.wait, _ROUND)

    def _keep_lease(self) -> tuple[Renewal, str | None]:
        self._store.check_format()
        conditions, observations = self._store.control.conditions(), self._connections.observations
        observations.set_clock(conditions.now)
        observations.gaps = conditions.policy.gaps
        return self._store.watching.keep_lease(self._id)

    def _read_orders(self, machines: dict[str, Machine], failures: dict[str, str]) -> tuple[StandingOrders, OwnFiles]:
        store, now = self._store, self._connections.observations.now()
        self._connections.pins.exchange_with(store.host_keys)
        own_files = store.lab.own_files()
        self._advance_holds(machines, own_files, now)
        orders = store.orders.standing()
        for machine, removal in orders.removals.items():
            if removal.until <= now:
                store.orders.end_removal(machine, removal)
        if failures != self._told_failures:
            lines = [f"{store.lab.layout().testbed_name(machine)}: {text}" for machine, text in failures.items()]
            store.notices.set_problem("reservations", "\n".join(lines) or None)
            self._told_failures = failures
        return orders, own_files

    def _advance_holds(self, machines: dict[str, Machine], own_files: OwnFiles, now: float) -> None:
        store, before = self._store, self._store.orders.all_holds()
        if not (before.placed or before.waiting):
            self._held_or_awaited = set()
            return
        lab, policy = store.lab.layout(), store.control.conditions().policy
        awaited = holding.awaited_machines(before, lab, now)
        self._held_or_awaited, locked = before.placed.keys() | awaited, store.lab.locks(awaited)

        def advance(holds: Holds) -> Holds:
            holding.advance(holds, lab, machines, locked, own_files.hold, policy, now)
            return holds

        if store.orders.change_holds(advance) != before:
            self._on_change(self._held_or_awaited)

    async def _follow_topology(self) -> None:
        await self._leading.wait()
        if (files := await self._call(self._layout.refresh)) is not None:
            await self._connections.let_commands_end()
            if self._leading.is_set():  # the lease may have been lost during that wait
                self._connections.connect(files)
                await self._call(self._on_change, files.keys() & self._connections.observations.machines.keys())
        await asyncio.sleep(_TOPOLOGY_INTERVAL)

    async def _await_news(self) -> None:
        await self._connections.observations.has_news.wait()
        await self._write_news()
        await asyncio.sleep(_GATHERING_TIME)

    async def _write_news(self) -> None:
        observations = self._connections.observations
        async with self._writing:
            news = list(observations.unwritten)
            if news:
                await self._call(self._store.watching.record, self._id, news)
            del observations.unwritten[: len(news)]
            if not observations.unwritten:
                observations.has_news.clear()
            if changed := {observation.name for observation in news}:
                await self._call(self._on_change, changed)
            if changed & self._held_or_awaited:
                await self._call(self._store.orders.wake)

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
