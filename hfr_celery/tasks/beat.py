"""Beat's schedule."""

import logging
from datetime import timedelta
from typing import Any

from celery.beat import Scheduler
from kombu.exceptions import OperationalError
from redis import RedisError

from hfr_celery.queues import Role, Task
from hfr_celery.tasks.base import worker_context
from hfr_celery.tasks.lifecycle import settings_or_exit

log = logging.getLogger(__name__)


class TickScheduler(Scheduler):
    """Sends the tick. It keeps no file, and lets no ticks pile up while the workers are down."""

    def setup_schedule(self) -> None:
        interval = timedelta(seconds=settings_or_exit().sleep_interval)
        tick = {"task": Task.TICK.value, "schedule": interval, "last_run_at": self.app.now() - interval}  # due at once
        self.update_from_dict({"tick": tick})

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        context = worker_context()
        try:
            context.send_periodic(Task.TICK)
            context.store.notices.pulse(Role.BEAT, context.store.control.now())
        except (RedisError, OperationalError) as error:
            log.warning("no tick was sent, as Redis failed: %s", error)
