"""The tasks that users send with `celery call`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from celery import Task, signals
from click import ClickException
from redis import RedisError

from hfr_celery.celery import app
from hfr_celery.celery_settings.arguments import shown_arguments
from hfr_celery.config.validation import nearest
from hfr_celery.core.templating.secrecy import mask, secret_values
from hfr_celery.errors import HfrError, InputError
from hfr_celery.queues import Queue
from hfr_celery.queues import Task as Hint
from hfr_celery.service.commands import requests
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.notices import RefusedRequest
from hfr_celery.store.requests import Request
from hfr_celery.store.vault import Vault
from hfr_celery.tasks.base import hint, worker_context

log = logging.getLogger(__name__)

Handler = Callable[[ServiceContext, dict[str, Any], str], dict[str, Any]]

_HANDLERS: dict[str, Handler] = {
    "hfr.enqueue_run": requests.enqueue_run,
    "hfr.enqueue_plan": requests.enqueue_plan,
    "hfr.cancel_run": requests.cancel_run,
}


def _serve(task: "Task[Any, Any]", /, *positional: Any, **arguments: Any) -> dict[str, Any]:
    context, task_id = worker_context(), task.request.id or ""
    vault, secrets = Vault(context.environment.state_dir), set[str]()
    try:
        context.store.check_format()
        if positional:
            raise InputError("it takes keyword arguments only: use --kwargs")
        stored = vault.conceal(arguments, is_request=True)  # a client without HFR's code sends them as they are
        secrets = secret_values(arguments := vault.reveal(stored))
        with _until_answered(context, task_id, task.name, stored), context.entering("request", wait=True):
            return _HANDLERS[task.name](context, arguments, task_id)
    except HfrError as error:
        raise _refuse(task.name, task_id, mask(str(error), secrets)) from None


@contextmanager
def _until_answered(context: ServiceContext, task_id: str, task: str, arguments: dict[str, Any]) -> Iterator[None]:
    """Keeps the request, which the queue no longer has, in case this worker or Redis fails."""
    store, is_answered = context.store, True
    store.requests.take(task_id, Request(task, arguments, store.control.now()))
    try:
        yield
    except RedisError:
        is_answered = False
        raise
    finally:
        if is_answered:
            store.requests.answer(task_id)


@hint(Hint.RESEND_REQUESTS, one_at_a_time=True)
def resend_requests(context: ServiceContext) -> None:
    """Under their own ids, so one whose worker was only slow is still carried out once."""
    store = context.store
    if store.control.backlog(Queue.REQUESTS):  # or copies would pile up while no worker takes them
        return
    conditions = store.control.conditions()
    for task_id, request in store.requests.unanswered().items():
        if conditions.now - request.taken_at > conditions.policy.lease_time:
            log.warning("%s (%s) has had no answer, and is sent again", request.task, task_id)
            app.send_task(request.task, kwargs=request.arguments, task_id=task_id)


def _refuse(task: str, task_id: str, reason: str) -> ClickException:
    """Records the refusal. `celery result` raises what a task raised, and shows only this type without a traceback."""
    store = worker_context().store
    log.warning("%s (%s) is refused: %s", task, task_id, reason)
    store.notices.add_refusal(RefusedRequest(store.control.now(), task, task_id, reason[:2000]))
    return ClickException(f"{task} is refused: {reason}")


@signals.task_received.connect
def _mask_for_flower(request: Any, **_: Any) -> None:
    """Celery is about to tell Flower the arguments as the client worded them, and has no setter for that text."""
    if request.name in _HANDLERS and secret_values(request.kwargs):
        request._kwargsrepr = shown_arguments(request.kwargs)


@signals.task_unknown.connect
def _refuse_unknown_task(sender: Any, name: str, **details: Any) -> None:
    """Celery has just failed it with a bare NotRegistered, and has not told Flower its name."""
    task_id = details["id"]
    refusal = _refuse(name, task_id, "there is no such task" + nearest(name, _HANDLERS))
    app.backend.mark_as_failure(task_id, refusal, traceback=refusal.message)
    sender.event_dispatcher.send("task-failed", uuid=task_id, name=name, exception=repr(refusal))


for _name in _HANDLERS:
    app.task(name=_name, bind=True, throws=(ClickException,), typing=False)(_serve)
