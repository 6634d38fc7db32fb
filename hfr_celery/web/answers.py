"""Answering with msgspec's Structs, which FastAPI can neither encode nor describe."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI, HTTPException, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ConfigDict

from hfr_celery.errors import InputError

Responses = dict[int | str, dict[str, Any]]

_components: dict[str, Any] = {}


class Body(BaseModel):
    """A request's body. A misspelt key must not pass for a missing one."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Refusal(msgspec.Struct):
    detail: str


def json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def of(kind: Any, *statuses: int | str) -> Responses:
    """For a route's `responses`."""
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    _components.update(components)
    return {status: {"content": {"application/json": {"schema": schema}}} for status in statuses or [200]}


REFUSALS = of(Refusal, "4XX", 503)


@contextmanager
def looking_up() -> Iterator[None]:
    """For what a request's path names."""
    try:
        yield
    except InputError as error:
        raise HTTPException(404, str(error)) from None


def describe(app: FastAPI) -> dict[str, Any]:
    summary = "Times are seconds since the epoch. Changes need the token; off loopback, reading does too."
    document = get_openapi(title="HFR", version=version("hfr_celery"), description=summary, routes=app.routes)
    document["components"]["schemas"] |= _components
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for operations in document["paths"].values():
        for method, operation in operations.items():
            operation["security"] = [{"token": []}, *([{}] if method == "get" else [])]
    return document
