"""The Celery app. `celery -A hfr_celery` looks for it under this name."""

import threading
from typing import Any

from celery import Celery

from hfr_celery.celery_settings import celery_settings
from hfr_celery.queues import Task

app = Celery("hfr", include=["hfr_celery.tasks.management", "hfr_celery.tasks.requests", "hfr_celery.tasks.lifecycle"])
app.add_defaults(celery_settings)

_setting_up = threading.Lock()


def send_hint(task: Task, arguments: dict[str, Any]) -> None:
    with _setting_up:  # Celery makes its producer pool on first use, and not in a thread-safe way
        pool = app.producer_pool
    with pool.acquire(block=True) as producer:
        # Celery's own wording of the arguments would be a quarter of a send's time.
        shown: dict[str, Any] = {"argsrepr": "()", "kwargsrepr": repr(arguments)}
        app.send_task(task.value, (), arguments, queue=task.queue.value, ignore_result=True, producer=producer, **shown)
