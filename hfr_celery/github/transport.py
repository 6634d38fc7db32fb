"""One request to GitHub. Nothing is ever repeated here, except after a refused token has been replaced."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

import msgspec
import requests

from hfr_celery.errors import InputError
from hfr_celery.github.errors import NotSentError, RateLimitedError, RefusedError, TokenError, UnavailableError
from hfr_celery.github.network import Network

T = TypeVar("T")

_NO_API = (
    "GITHUB_URL does not lead to GitHub's API, which is https://api.github.com, "
    "or https://HOST/api/v3 on an Enterprise Server"
)


class Tokens(Protocol):
    def current(self) -> str: ...

    def after_refusal(self, token: str, status: int) -> str:
        """Another token to try, or the same one if there is none."""


class Transport:
    def __init__(self, base_url: str, tokens: Tokens, before_request: Callable[[], None]) -> None:
        self._base, self._tokens, self._before_request = base_url, tokens, before_request
        self._network = Network(base_url)
        parts = urlsplit(base_url)
        self._is_api = (parts.hostname or "").startswith("api.") or parts.path.startswith("/api/v3")

    def request(self, method: str, path: str, headers: dict[str, str] | None = None, **parts: Any) -> requests.Response:
        """A 2xx or 304 reply, or with `allow_redirects=False` also a 302. Anything else raises."""
        token = self._tokens.current()
        reply = self._send(method, path, token, headers, parts)
        is_refusal = reply.status_code in (401, 403, 404) and not _is_rate_limit(reply)
        if is_refusal and (renewed := self._tokens.after_refusal(token, reply.status_code)) != token:
            reply = self._send(method, path, renewed, headers, parts)
        if reply.status_code == 302 and parts.get("allow_redirects") is False:
            return reply
        if method == "GET" and not self._is_api and _is_web_site(reply):
            raise InputError(_NO_API)
        _raise_for(reply)
        self._is_api = True  # from now on, a web page is some proxy's passing word
        return reply

    def pages(self, path: str, per_page: int = 100) -> Iterator[requests.Response]:
        for page in itertools.count(1):
            reply = self.request("GET", path, params={"per_page": per_page, "page": page})
            yield reply
            if "next" not in reply.links:
                return

    def _send(
        self, method: str, path: str, token: str, headers: dict[str, str] | None, parts: dict[str, Any]
    ) -> requests.Response:
        self._before_request()
        headers = {"Authorization": f"Bearer {token}", **(headers or {})}
        return self._network.send(method, self._base + path, headers=headers, **parts)


def decoded(reply: requests.Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.content, type=kind)
    except msgspec.DecodeError:
        raise UnavailableError(f"GitHub answered {reply.status_code} with something unexpected") from None


def server_time(reply: requests.Response) -> float:
    """GitHub's clock, which ours need not agree with."""
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(reply.headers["Date"]).timestamp()
    return time.time()


def _raise_for(reply: requests.Response) -> None:
    status = reply.status_code
    if status < 300 or status == 304:
        return
    message = _message(reply)
    if _is_rate_limit(reply):
        raise RateLimitedError("GitHub's rate limit is reached", _wait(reply))
    if status == 401:
        raise TokenError("GitHub refuses the token")
    if 400 <= status < 500 and status != 408:
        # An error page is some proxy's word, not GitHub's.
        raise RefusedError(status, message) if message else NotSentError(f"an error page came back ({status})")
    raise UnavailableError(f"GitHub answered {status}")


def _is_web_site(reply: requests.Response) -> bool:
    """GitHub's web site answers an API's path with a page of its own, or by asking for a login."""
    if reply.status_code in (404, 406):
        return _message(reply) is None
    return reply.status_code == 302 or (reply.ok and reply.headers.get("Content-Type", "").startswith("text/html"))


def _is_rate_limit(reply: requests.Response) -> bool:
    if reply.status_code == 403:
        return _wait(reply) is not None or "rate limit" in (_message(reply) or "").lower()
    return reply.status_code == 429


def _message(reply: requests.Response) -> str | None:
    with suppress(ValueError, LookupError, TypeError):
        return " ".join(str(reply.json()["message"]).split())[:500]
    return None


def _wait(reply: requests.Response) -> float | None:
    with suppress(KeyError, ValueError):
        return int(reply.headers["Retry-After"])
    with suppress(KeyError, ValueError):
        if int(reply.headers["X-RateLimit-Remaining"]) == 0:
            return max(int(reply.headers["X-RateLimit-Reset"]) - server_time(reply), 0) + 1
    return None
