"""Requests that arrive as Celery tasks, whose arguments are checked as a plan is."""

import json
from typing import Any

from pydantic import Field

from hfr_celery.config.document import MAX_DEPTH, Document
from hfr_celery.config.plan import CampaignName
from hfr_celery.config.validation import FileModel, Name, validate
from hfr_celery.errors import Fault, InputError
from hfr_celery.planning.reading import plan_document
from hfr_celery.service.commands import admission, operating
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.codec import DAY


class _EnqueueRun(FileModel):
    workflow: Name
    inputs: dict[str, Any]
    ref: Any = None
    node: Any = None
    name: Any = None
    testbed_input: Any = None
    testbed: Any = None
    avoid: Any = None
    prio: Any = 5
    repeat: Any = 1
    campaign: CampaignName | None = None


class _EnqueuePlan(FileModel):
    path: Name | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    campaign: CampaignName | None = None


class _CancelRun(FileModel):
    run: Name
    campaign: CampaignName | None = None
    reason: str = ""
    stop_cleanup: bool = False


def enqueue_run(context: ServiceContext, arguments: dict[str, Any], request_id: str) -> dict[str, Any]:
    request = validate(_EnqueueRun, _document(arguments))
    entry = {"inputs": request.inputs, "params": {"prio": request.prio, "repeat": request.repeat}}
    entry |= request.model_dump(include={"node", "testbed", "avoid"}, exclude_none=True)
    parameters = request.model_dump(include={"ref", "testbed_input"}, exclude_none=True)
    workflow = {"runs": [entry], "parameters": parameters | {"name": request.name or request.workflow}}
    batch = admission.read_request(
        context, Document("hfr.enqueue_run", _plain({"workflows": {request.workflow: workflow}})), {}, request.campaign
    )
    return admission.submit(context, batch, request_id, is_plan=False).summary()


def enqueue_plan(context: ServiceContext, arguments: dict[str, Any], request_id: str) -> dict[str, Any]:
    request = validate(_EnqueuePlan, _document(arguments))
    batch = admission.read_request(
        context, plan_document(request.path, context.settings), request.params, request.campaign
    )
    return admission.submit(context, batch, request_id).summary()


def cancel_run(context: ServiceContext, arguments: dict[str, Any], request_id: str) -> dict[str, Any]:
    request = validate(_CancelRun, _document(arguments))
    run = operating.find_run(context, request.run, request.campaign)
    control, carried_out = context.store.control, f"cancel {request_id}"
    if not control.is_busy(carried_out):
        if not request.stop_cleanup:
            operating.check_attempt(run, request.run)
            if not operating.cancel(context, [run.number], reason=request.reason):
                raise InputError(f"run {run.number} has already finished")
        elif not operating.stop_cleanup(context, [run.number]):
            raise InputError(f"run {run.number} is not cleaning up after a cancel")
        control.once_per(carried_out, DAY)
    return {"cancelled": run.number}


def _document(arguments: dict[str, Any]) -> Document:
    return Document("arguments", _plain(arguments))


def _plain(value: Any, key: str = "", depth: int = 0) -> Any:
    """JSON values as the text that a plan would hold."""
    if depth > MAX_DEPTH:
        raise InputError(f"the arguments are nested deeper than the limit of {MAX_DEPTH} levels")
    if isinstance(value, dict):
        return {name: _plain(item, name, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, key, depth + 1) for item in value]
    if isinstance(value, float):
        raise InputError(Fault("arguments", None, f"'{key}' needs quotes: as a number, 26.10 cannot be told from 26.1"))
    if isinstance(value, str) and value.encode(errors="replace").decode() != value:
        raise InputError(Fault("arguments", None, f"{key!a} is not valid Unicode"))
    return json.dumps(value) if isinstance(value, int) else value
