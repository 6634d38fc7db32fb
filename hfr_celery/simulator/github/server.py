"""The GitHub server: what happens to every request, and the record of them."""

import asyncio
import hashlib
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import formatdate
from functools import partial
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route, Router

from hfr_celery.simulator.github.app import App
from hfr_celery.simulator.github.endpoints import Endpoint, Endpoints, url_by_repository_id
from hfr_celery.simulator.github.faults import ApiError, Faults
from hfr_celery.simulator.github.listening import listening
from hfr_celery.simulator.github.showing import REPOSITORY_ID
from hfr_celery.simulator.github.storage import Storage
from hfr_celery.simulator.jobs import Jobs
from hfr_celery.simulator.workflow import Workflow

_OUTAGE_PAGE = "<!DOCTYPE html><html><body><h1>No server is currently available.</h1></body></html>"
_WEB_SITE_PAGE = "<!DOCTYPE html><html><body><h1>Page not found</h1></body></html>"
_TOKENS_PATH = "/app/installations/{installation:int}/access_tokens"
# The hourly quota never runs out by itself: see `Faults.rate_limit`.
_QUOTA = {"x-ratelimit-limit": "5000", "x-ratelimit-remaining": "4999", "x-ratelimit-resource": "core"}


@dataclass(frozen=True)
class Call:
    received_at: float
    method: str
    path: str
    query: str
    status: int
    during_back_off: bool  # a client had been told to wait, and the time was not up


class GitHub:
    def __init__(
        self, jobs: Jobs, workflows: Mapping[str, Workflow], repo: str, token: str | None, address: str, port: int
    ) -> None:
        self.workflows = workflows
        self.repo = repo
        self.token = token or _new_token()
        self.address = address
        self.port = port
        self.api_path = ""  # where the API is, below a web site; set before the start
        self.certificate: Path | None = None  # with its key; set before the start
        self.app: App | None = None
        self.faults = Faults()
        self.storage = Storage(address)
        self.calls: list[Call] = []
        self._former_names: set[str] = set()
        self._endpoints = Endpoints(jobs, workflows, self.faults, self.storage, lambda: self.repo)
        self._closing = asyncio.Event()

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{self.address}:{self.port}{self.api_path}"

    @property
    def dispatches(self) -> list[Call]:
        """Every attempt at a dispatch, whatever its answer."""
        return [call for call in self.calls if call.path.endswith("/dispatches")]

    @property
    def charged_reads(self) -> int:
        return sum(call.method == "GET" and call.status != 304 for call in self.calls)

    @property
    def calls_during_back_off(self) -> int:
        return sum(call.during_back_off for call in self.calls)

    def replace_token(self) -> str:
        """Refuse the present token from now on, and return the one that works."""
        self.token = _new_token()
        return self.token

    def install_app(self) -> App:
        """Its installation tokens are accepted beside `token`."""
        self.app = App()
        return self.app

    def rename(self, repo: str) -> None:
        """Requests for the old name are redirected."""
        self._former_names.add(self.repo.lower())
        self.repo = repo

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with (
            listening(self.storage.router, self.address, 0, self._closing) as self.storage.port,
            listening(self._router(), self.address, self.port, self._closing, self.certificate) as self.port,
        ):
            yield

    def _router(self) -> Router:
        routes = [
            Route(prefix + path, partial(self._serve, endpoint), methods=[method])
            for prefix in ("/repos/{owner}/{repo}", f"/repositories/{REPOSITORY_ID}")
            for method, path, endpoint in [*self._endpoints.routes(), ("GET", "/installation", self._get_installation)]
        ]
        routes += [
            Route(_TOKENS_PATH, partial(self._serve, self._grant_token), methods=["POST"]),
            Route("/{rest:path}", partial(self._serve, _not_found), methods=["GET", "POST"]),
        ]
        return Router([Mount(self.api_path, routes=routes), Mount("", HTMLResponse(_WEB_SITE_PAGE, 404))])

    async def _get_installation(self, request: Request) -> Response:
        return await (self.app.get_installation if self.app else _not_found)(request)

    async def _grant_token(self, request: Request) -> Response:
        return await (self.app.grant_token if self.app else _not_found)(request)

    async def _serve(self, endpoint: Endpoint, request: Request) -> Response:
        now, limit = time.time(), self.faults.limit
        during_back_off = limit is not None and limit.announced and now < limit.until
        response = await self._answer(endpoint, request)
        url = request.url
        self.calls.append(Call(now, request.method, url.path, url.query, response.status_code, during_back_off))
        if self.faults.latency:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), self.faults.latency)
        response.headers["date"] = formatdate(usegmt=True)
        return response

    async def _answer(self, endpoint: Endpoint, request: Request) -> Response:
        if self.faults.outage:
            return HTMLResponse(_OUTAGE_PAGE, 503)
        try:
            self._admit(request)
            response = _conditional(request, await endpoint(request))
        except ApiError as error:
            response = error.response
        except ClientDisconnect:  # killed half-way through sending
            response = Response(status_code=400)
        for name, value in _QUOTA.items():
            response.headers.setdefault(name, value)
        return response

    def _admit(self, request: Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token") or not self._accepts(token, request.url.path):
            raise ApiError(401, "Bad credentials")
        if (limit := self.faults.limit) and time.time() < limit.until:
            limit.announced = True
            raise limit.refusal()
        if self.faults.failing_urls and re.search(self.faults.failing_urls, str(request.url)):
            raise ApiError(502, "Server Error")
        if "repo" not in request.path_params:
            return
        name = "{owner}/{repo}".format_map(request.path_params).lower()
        if name == self.repo.lower():
            return
        if name not in self._former_names:
            raise ApiError(404, "Not Found")
        location = {"location": str(url_by_repository_id(request))}
        raise ApiError(
            301 if request.method == "GET" or self.faults.moves_with_301 else 307, "Moved Permanently", location
        )

    def _accepts(self, token: str, path: str) -> bool:
        if path.endswith(("/installation", "/access_tokens")):
            return self.app is not None and self.app.signed(token)
        return token == self.token or (self.app is not None and self.app.gave(token))


async def _not_found(request: Request) -> Response:
    raise ApiError(404, "Not Found")


def _conditional(request: Request, response: Response) -> Response:
    """`response` with its ETag, or a 304 if the client has it already."""
    if request.method != "GET" or response.status_code != 200:
        return response
    etag = f'W/"{hashlib.sha256(response.body).hexdigest()}"'
    if request.headers.get("if-none-match") == etag:
        response = Response(status_code=304)
    response.headers["etag"] = etag
    return response


def _new_token() -> str:
    return f"simulated-{secrets.token_hex(16)}"
