"""What a worker does as it starts and stops."""

import logging
import sys
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from celery import signals
from redis import RedisError

from hfr_celery.celery import app
from hfr_celery.config.settings import Settings
from hfr_celery.errors import HfrError
from hfr_celery.queues import Queue, Task
from hfr_celery.service.control import clock_check, scheduler
from hfr_celery.tasks import memory
from hfr_celery.tasks.base import worker_context

if TYPE_CHECKING:
    from hfr_celery.testbeds.watcher import Watcher

_REDIS_POLL = 0.5

_watchers: list["Watcher"] = []


def settings_or_exit() -> Settings:
    try:
        context = worker_context()
        settings = context.settings
        with suppress(RedisError):  # every task checks it again
            context.store.check_format()
    except HfrError as error:
        _exit(error)
    return settings


def _exit(error: HfrError) -> NoReturn:
    print(error, file=sys.stderr)
    raise SystemExit(error.exit_code)


@signals.worker_init.connect
def _prepare(**_: Any) -> None:
    memory.share_one_heap()
    settings_or_exit()
    store = worker_context().store
    try:
        with suppress(RedisError):  # every tick checks it again
            store.server.require_fit()
    except HfrError as error:
        _exit(error)


@signals.after_setup_logger.connect
def _set_log_levels(**_: Any) -> None:
    logging.raiseExceptions = False  # a full disk is reported once, in the status
    logging.getLogger("hfr_celery").setLevel(settings_or_exit().logging_level.replace("NOTSET", "DEBUG"))
    for handler in logging.getLogger().handlers:
        handler.setLevel(logging.NOTSET)
    # These log every task, and the last two can log secrets.
    for name in ("celery.app.trace", "celery.worker.strategy", "urllib3", "asyncssh"):
        logging.getLogger(name).setLevel(logging.WARNING)


@signals.celeryd_after_setup.connect
def _take_control(**_: Any) -> None:
    """Before it takes any task. Nobody may have seen what became of Redis while no control worker ran."""
    context = worker_context()
    while _is_control():
        with suppress(RedisError):
            clock_check.check_after_stop(context)
            context.store.doubts.begin()
            context.store.control.set_policy(context.settings.policy)  # its first tick may come after a hand-over
            return
        time.sleep(_REDIS_POLL)


def _is_control() -> bool:
    return Queue.CONTROL in (app.amqp.queues.consume_from or app.amqp.queues)


@signals.worker_ready.connect
def _begin(sender: Any, **_: Any) -> None:
    context = worker_context()
    if _is_control():
        from hfr_celery.testbeds.watcher import Watcher

        watcher = Watcher(context.store, context.settings.dir_testbeds, partial(scheduler.machines_changed, context))
        _watchers.append(watcher)
        watcher.start()
        # It ends the doubt, and beat's next may be a whole interval away.
        context.send(Task.TICK, extra=context.store.control.is_busy("tick"))
    memory.release_regularly(sender.timer)


@signals.worker_shutting_down.connect
def _wind_down(**_: Any) -> None:
    worker_context().stopping.set()


@signals.worker_shutdown.connect
def _hand_over(**_: Any) -> None:
    for watcher in _watchers:
        watcher.stop()
