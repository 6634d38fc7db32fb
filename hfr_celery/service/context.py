"""What the service functions work with."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any

from hfr_celery.config.environment import Environment
from hfr_celery.core.blocking.blocks import BlockKind
from hfr_celery.github.errors import BackingOffError
from hfr_celery.queues import Task
from hfr_celery.store.archive import Archive
from hfr_celery.store.connection import Store

if TYPE_CHECKING:
    from hfr_celery.config.settings import Settings
    from hfr_celery.github.client import GitHub

Sender = Callable[[Task, dict[str, Any]], None]

_BACKLOG = 50
_TIMER_SLACK = 0.01


def send_by_celery(task: Task, arguments: dict[str, Any]) -> None:
    from hfr_celery.celery import send_hint

    send_hint(task, arguments)


def tell_nobody(task: Task, arguments: dict[str, Any]) -> None:
    """For when no worker is running: the first tick of the next will find what there is to do."""


class ServiceContext:
    """Settings and GitHub are loaded on first use, since reading the state needs neither."""

    def __init__(self, environment: Environment, store: Store, sender: Sender = send_by_celery) -> None:
        self.environment, self.store, self._sender = environment, store, sender
        self.stopping = threading.Event()
        self._at_work: Counter[str] = Counter()
        self._timers: dict[tuple[Any, ...], float] = {}  # when each message that is to be sent later is due
        self._work_changed = threading.Condition()

    @cached_property
    def settings(self) -> "Settings":
        from hfr_celery.config.settings import read_settings

        return read_settings(self.environment.config_path)

    @cached_property
    def github(self) -> "GitHub":
        from hfr_celery.github.client import connect

        return connect(self.environment, self._obey_rate_limit)

    def _obey_rate_limit(self) -> None:
        if limit := self.store.control.conditions().holding(BlockKind.RATE_LIMIT):
            raise BackingOffError(limit.reason)

    @cached_property
    def archive(self) -> Archive:
        return Archive(self.environment.state_dir)

    def send(self, task: Task, **arguments: Any) -> None:
        self._sender(task, arguments)

    def send_after(self, seconds: float, task: Task, **arguments: Any) -> None:
        """For what should not wait for the next tick. The timer dies with the process, and then the tick does it."""

        def send() -> None:
            if self._timers.get(key) == due_at:
                self._timers.pop(key, None)
            if not self.stopping.is_set():
                with suppress(Exception):  # as with any hint that is lost
                    self.send(task, **arguments)

        key, due_at = (task, *arguments.values()), time.monotonic() + seconds
        if seconds < self.settings.sleep_interval and due_at < self._timers.get(key, inf) - _TIMER_SLACK:
            self._timers[key] = due_at
            timer = threading.Timer(seconds + _TIMER_SLACK, send)
            timer.daemon = True
            timer.start()

    def send_periodic(self, task: Task, **arguments: Any) -> None:
        """For what every tick sends: it must not pile up while no worker serves its queue."""
        if self.store.control.backlog(task.queue) < _BACKLOG:
            self.send(task, **arguments)

    @contextmanager
    def entering(self, work: str, at_once: int = 1, *, wait: bool = False) -> Iterator[bool]:
        """Bounds how many of this process's threads do the same work. Gives whether this one may."""
        with self._work_changed:
            entered = self._work_changed.wait_for(lambda: self._at_work[work] < at_once, None if wait else 0)
            self._at_work[work] += entered
        try:
            yield entered
        finally:
            with self._work_changed:
                self._at_work -= Counter({work: entered})
                self._work_changed.notify_all()

    @contextmanager
    def next_turn(self, work: str) -> Iterator[bool]:
        """For work that catches up with everything: one thread does it, one waits to do it again, the rest need not."""
        with ExitStack() as turn:
            with self.entering(f"waiting to {work}") as is_next:
                if is_next:
                    turn.enter_context(self.entering(work, wait=True))
            yield is_next
