"""What the tasks of one process share."""

import functools
import logging
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from kombu.exceptions import OperationalError
from msgspec import DecodeError
from redis import RedisError

from hfr_celery.celery import app
from hfr_celery.config.environment import Environment
from hfr_celery.queues import Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.store.connection import Store

log = logging.getLogger(__name__)

_PATIENCE = 3


@functools.cache
def worker_context() -> ServiceContext:
    environment = Environment.read()
    return ServiceContext(environment, Store(environment.store_url, _PATIENCE))


def hint(task: Task, *, visible: bool = False, one_at_a_time: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Registers a function of the context as a task. Only a `visible` one sends the events that Flower shows."""

    def register(function: Callable[..., Any]) -> Any:
        def run(**arguments: Any) -> Any:
            context = worker_context()
            try:
                context.store.check_format()
                with context.next_turn(task) if one_at_a_time else nullcontext(True) as is_needed:
                    return function(context, **arguments) if is_needed else None
            except (RedisError, OperationalError) as error:
                log.warning("%s is left to the next tick, as Redis failed: %s", task, error)
                return None
            except DecodeError as error:
                if not recovery.report_broken_record(context):
                    raise
                log.warning("%s is left to the next tick, as a record cannot be read: %s", task, error)
                return None

        return app.task(name=task.value, ignore_result=True, send_events=visible)(run)

    return register
