"""The tasks that users send with `celery call`."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import kombu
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
from hfr_celery.store.requests import RECORDED_QUEUE, Request, Waiting
from hfr_celery.store.vault import Vault
from hfr_celery.tasks.base import hint, worker_context

log = logging.getLogger(__name__)

Handler = Callable[[ServiceContext, dict[str, Any], str], dict[str, Any]]

_LONGEST_WAIT, _REDIS_POLL = 10, 0.5  # seconds
_HANDLERS: dict[str, Handler] = {
    "hfr.enqueue_run": requests.enqueue_run,
    "hfr.enqueue_plan": requests.enqueue_plan,
    "hfr.cancel_run": requests.cancel_run,
}


def _serve(task: "Task[Any, Any]", /, *positional: Any, **arguments: Any) -> dict[str, Any]:
    context, task_id = worker_context(), task.request.id or ""
    vault, secrets = Vault(context.environment.state_dir), set[str]()
    try:
        with _answering(context, task_id):
            context.store.check_format()
            if positional:
                raise InputError("it takes keyword arguments only: use --kwargs")
            context.store.requests.take(task_id, _record(context, task.name, arguments))
            secrets = secret_values(arguments := vault.reveal(arguments))
            with context.entering("request", wait=True):
                return _HANDLERS[task.name](context, arguments, task_id)
    except HfrError as error:
        raise _refuse(task.name, task_id, mask(str(error), secrets)) from None


def _record(context: ServiceContext, task: str, arguments: dict[str, Any], due_at: float = 0) -> Request:
    """A client without HFR's code sends its secrets as they are."""
    concealed = Vault(context.environment.state_dir).conceal(arguments, is_request=True)
    return Request(task, concealed, max(context.store.control.now(), due_at))


@contextmanager
def _answering(context: ServiceContext, task_id: str) -> Iterator[None]:
    """The request's record stays if this worker or Redis fails."""
    is_answered = True
    try:
        yield
    except RedisError:
        is_answered = False
        raise
    finally:
        if is_answered:
            context.store.requests.answer(task_id)


@signals.celeryd_after_setup.connect
def _take_over_the_queue(**_: Any) -> None:
    queues = app.amqp.queues
    if Queue.REQUESTS in queues.consume_from:
        queues.select_add(kombu.Queue(RECORDED_QUEUE, kombu.Exchange(RECORDED_QUEUE), RECORDED_QUEUE))
        queues.deselect([Queue.REQUESTS])
        threading.Thread(target=_pass_on_requests, args=[worker_context()], name="requests", daemon=True).start()


def _pass_on_requests(context: ServiceContext) -> None:
    store = context.store
    while not context.stopping.is_set():
        try:
            if (waiting := store.requests.next_waiting(_LONGEST_WAIT)) and not context.stopping.is_set():
                store.requests.pass_on(waiting, _record_of_message(context, waiting))
        except RedisError:
            context.stopping.wait(_REDIS_POLL)


def _record_of_message(context: ServiceContext, waiting: Waiting) -> tuple[str, Request] | None:
    """None for what is to be refused."""
    with suppress(HfrError, RecursionError):
        if (call := waiting.call()) and call.task in _HANDLERS:
            return call.id, _record(context, call.task, call.arguments, call.due_at)
    return None


@hint(Hint.RESEND_REQUESTS, one_at_a_time=True)
def resend_requests(context: ServiceContext) -> None:
    """Under their own ids, so one whose worker was only slow is still carried out once."""
    store = context.store
    if store.requests.any_waiting():  # or copies would pile up while no worker takes them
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


@signals.task_revoked.connect
def _forget_revoked(request: Any, **_: Any) -> None:
    with suppress(RedisError):  # it is then sent again, and revoked again
        worker_context().store.requests.answer(request.id)


@signals.task_unknown.connect
def _refuse_unknown_task(sender: Any, name: str, **details: Any) -> None:
    """Celery has just failed it with a bare NotRegistered, and has not told Flower its name."""
    task_id = details["id"]
    refusal = _refuse(name, task_id, "there is no such task" + nearest(name, _HANDLERS))
    app.backend.mark_as_failure(task_id, refusal, traceback=refusal.message)
    sender.event_dispatcher.send("task-failed", uuid=task_id, name=name, exception=repr(refusal))


for _name in _HANDLERS:
    app.task(name=_name, bind=True, throws=(ClickException,), typing=False)(_serve)
