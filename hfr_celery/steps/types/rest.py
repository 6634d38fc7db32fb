"""The step that calls an HTTP API. Expanded values are data in its URL and its payload."""

import json
import re
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BeforeValidator, Field

from hfr_celery.config.settings import LogLevel, Positive
from hfr_celery.config.validation import any_case
from hfr_celery.core.templating.expansion import Expanded
from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError
from hfr_celery.steps.parameters import Host, Port, Template, Text, as_template

_JSON_ESCAPE = re.compile(r"\\.")
_STATUS_WORDS = {"success": range(200, 300), "none": range(0)}
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


class Method(StrEnum):
    GET = "GET"
    POST = "POST"
    PATCH = "PATCH"
    DELETE = "DELETE"


class PayloadMode(StrEnum):
    DATA = "Data"
    FORM = "Form"


def _statuses(value: object) -> object:
    if isinstance(value, str) and value.startswith("["):  # a list that was expanded to text
        value = _parsed(value.replace("'", '"'))
    codes: list[object] = []
    for item in value if isinstance(value, list) else [value]:
        codes += _STATUS_WORDS.get(str(item).lower(), [item])
    return codes


class RestApi(StepType):
    """Sends a request, and logs the reply."""

    host: Host
    port: Port
    endpoint: Template
    https: bool = False
    insecure: bool = False
    method: Annotated[Method, any_case(Method)] = Method.GET
    payload: Any = "{}"
    payload_mode: Annotated[
        PayloadMode, any_case(PayloadMode), BeforeValidator(lambda mode: "Data" if mode == "None" else mode)
    ] = PayloadMode.DATA
    responses: Annotated[list[int], BeforeValidator(_statuses)] = Field(default_factory=list)
    timeout: Positive = 10
    headers: dict[str, Text] = Field(default_factory=dict)

    def run(self, context: Context) -> None:
        from hfr_celery.steps.web import MAX_BODY, send

        options = self._options(context)
        status, body = send(context, self.method, self._url(), self.timeout, verify=not self.insecure, **options)
        if len(body) > MAX_BODY:
            context.remark(f"only the first {MAX_BODY >> 20} MB of the reply are read", LogLevel.WARNING)
        text = body[:MAX_BODY].decode(errors="replace").rstrip("\r\n")
        context.hide_secrets_in(_parsed(text))
        context.log(f"Status '{status}'; Response: '{text}'")
        if self.responses and status not in self.responses:
            raise AbortError(f"status {status} is not among the expected 'Responses'")

    def _url(self) -> str:
        written, values = self.endpoint.written, self.endpoint.values
        if written == ("", ""):  # the value is the whole endpoint
            path = str(self.endpoint)
        else:
            path = self.endpoint.with_values([quote(value, safe="") for value in values])
            if {".", ".."} & set(values) & set(path.partition("?")[0].split("/")):
                raise AbortError("a value in 'Endpoint' is '.' or '..', which would change the path")
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.https else 'http'}://{host}:{self.port}/{path.removeprefix('/')}"

    def _options(self, context: Context) -> dict[str, Any]:
        if self.method not in (Method.POST, Method.PATCH):
            return {"headers": self.headers}
        text = json.dumps(self.payload) if isinstance(self.payload, dict | list) else _body(as_template(self.payload))
        content = _parsed(text)
        context.hide_secrets_in(content)
        if self.method is Method.POST and self.payload_mode is PayloadMode.FORM:
            if not isinstance(content, dict):
                raise AbortError("with 'PayloadMode: Form', 'Payload' should be a mapping or a JSON object")
            return {"headers": self.headers, "data": content}
        return {"headers": {"Content-Type": "application/json", **self.headers}, "data": text.encode()}


def _body(payload: Expanded) -> str:
    """In text that is written as JSON, a value is part of the string around it, or else one JSON value."""
    if not payload.written[0].lstrip().startswith(("{", "[", '"')):
        return str(payload)
    values, in_string = [], False
    for before, value in zip(payload.written, payload.values, strict=False):
        in_string ^= _JSON_ESCAPE.sub("", before).count('"') % 2 == 1
        values.append(json.dumps(value)[1:-1] if in_string else json.dumps(_parsed(_PYTHON_WORDS.get(value, value))))
    return payload.with_values(values)


def _parsed(text: str) -> object:
    """What `text` spells in JSON; else itself."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=str)
    return text
