"""Puts the routes, the page and the guard together."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from kombu.exceptions import OperationalError
from redis import RedisError

from hfr_celery.errors import HfrError, InputError
from hfr_celery.web import answers, campaigns, downloads, findings, health_checks, lab, monitoring, runs, step_logs
from hfr_celery.web.board import Board
from hfr_celery.web.guard import Guard

_STATIC = Path(__file__).with_name("static")


def make_app(board: Board, token: str, *, on_loopback: bool) -> FastAPI:
    # FastAPI's own description is served below with the answers' schemas; its viewers would load from a CDN.
    app = FastAPI(openapi_url=None)
    app.state.board = board
    for module in (lab, campaigns, runs, findings, downloads, step_logs, health_checks, monitoring):
        app.include_router(module.router, responses=answers.REFUSALS)

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/openapi.json", include_in_schema=False)
    def description() -> Response:
        return JSONResponse(answers.describe(app))

    app.mount("/static", StaticFiles(directory=_STATIC))
    app.middleware("http")(Guard(token, on_loopback=on_loopback))
    for kind in (HfrError, RedisError, OperationalError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError) and isinstance(error.body, bytes):
        error = InputError("send the body as JSON, with the header Content-Type: application/json")
    elif isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        error = InputError(*faults)
    detail = str(error) if isinstance(error, HfrError) else f"Redis cannot be used: {error}"
    return JSONResponse({"detail": detail}, 422 if isinstance(error, InputError) else 503)
