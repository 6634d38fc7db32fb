"""Beat's schedule."""

import logging
import time
from typing import Any

from celery.beat import Scheduler
from kombu.exceptions import OperationalError
from redis import RedisError

from hfr_celery.queues import Role, Task
from hfr_celery.tasks.base import worker_context
from hfr_celery.tasks.lifecycle import settings_or_exit

log = logging.getLogger(__name__)

_LONGEST_SLEEP = 5  # a beat inside a worker is stopped only between sleeps


class TickScheduler(Scheduler):
    """Sends the tick. It keeps no file, and lets no ticks pile up while the workers are down.

    Celery's own scheduler goes by the wall clock, and would be silent for an hour if that were set back by one.
    """

    def setup_schedule(self) -> None:
        self._interval, self._due_at = settings_or_exit().sleep_interval, time.monotonic()

    def tick(self, *_: Any, **__: Any) -> float:
        """Returns the seconds until it is to be called again."""
        if (now := time.monotonic()) >= self._due_at:
            self._due_at = now + self._interval
            self._send_tick()
        return min(self._due_at - time.monotonic(), _LONGEST_SLEEP)

    def _send_tick(self) -> None:
        context = worker_context()
        try:
            context.send_periodic(Task.TICK)
            context.store.notices.pulse(Role.BEAT, context.store.control.now())
        except (RedisError, OperationalError) as error:
            log.warning("no tick was sent, as Redis failed: %s", error)
