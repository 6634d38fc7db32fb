"""Sends an HTTP request for a step, within limits of time and size."""

import threading
import time
import warnings
from collections.abc import Iterable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import requests
import urllib3

from hfr_celery.config.settings import LogLevel
from hfr_celery.steps.base import POLL_SECONDS
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError
from hfr_celery.steps.output import CHUNK

MAX_BODY = 4 * 2**20
RETRIES = 3
RETRY_SECONDS = 0.5

warnings.filterwarnings("ignore", category=urllib3.exceptions.InsecureRequestWarning)  # `Insecure` asked for it


class Reply(NamedTuple):
    status: int
    body: bytes  # longer than MAX_BODY if there was more


class _Session(requests.Session):
    """On a redirect to another host, requests drops only Authorization, and any header of the step's may be a key."""

    def __init__(self, own_headers: Iterable[str]) -> None:
        super().__init__()
        self._private = [name for name in own_headers if name.lower() != "content-type"]

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            for name in self._private:
                prepared_request.headers.pop(name, None)
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]


def send(context: Context, method: str, url: str, timeout: float, **options: Any) -> Reply:
    """`options` go to requests. Only a request that no server can have seen is sent again."""
    retries = RETRIES
    while True:
        try:
            return _attempt(context, method, url, timeout, options)
        except (OSError, urllib3.exceptions.HTTPError) as error:
            cause = error.args[0] if error.args else None
            reason = cause.reason if isinstance(cause, urllib3.exceptions.MaxRetryError) else error
            # urllib3 counts every failure to connect as a ConnectTimeoutError.
            if not (retries and isinstance(reason, urllib3.exceptions.ConnectTimeoutError)):
                raise AbortError(f"{method} {url} failed: {reason}") from None
        retries -= 1
        context.remark(f"no connection to {url}; trying again", LogLevel.WARNING)
        context.wait(RETRY_SECONDS)


def _attempt(context: Context, method: str, url: str, timeout: float, options: dict[str, Any]) -> Reply:
    """A socket cannot be interrupted, so the request gets a thread that the step can walk away from."""
    reply: Future[Reply] = Future()
    abandoned = threading.Event()

    def request() -> None:
        try:
            reply.set_result(_exchange(method, url, timeout, options, abandoned))
        except Exception as error:
            reply.set_exception(error)

    threading.Thread(target=request, daemon=True).start()
    deadline = time.monotonic() + 2 * timeout  # one to connect, and one to answer
    try:
        while not wait([reply], POLL_SECONDS).done:
            context.check_stop()
            if time.monotonic() > deadline:
                raise TimeoutError(f"the reply was not complete after {2 * timeout:g} s")
    finally:
        abandoned.set()
    return reply.result()


def _exchange(method: str, url: str, timeout: float, options: dict[str, Any], abandoned: threading.Event) -> Reply:
    hooks = {"response": _drop_redirect_body}
    with (
        _Session(options.get("headers", ())) as session,
        session.request(method, url, timeout=timeout, stream=True, hooks=hooks, **options) as response,
    ):
        body = bytearray()
        while len(body) <= MAX_BODY and not abandoned.is_set():
            if not (data := response.raw.read1(CHUNK, decode_content=True)):
                break
            body += data
        return Reply(response.status_code, bytes(body))


def _drop_redirect_body(response: requests.Response, **_: object) -> None:
    if response.is_redirect:
        response.close()  # requests would read all of it, however long
