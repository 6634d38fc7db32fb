"""One request to GitHub. Nothing is ever repeated here, except after a refused token has been replaced."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import msgspec
import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError

from hfr_celery.errors import InputError
from hfr_celery.github.errors import NotSentError, RateLimitedError, RefusedError, TokenError, UnavailableError

T = TypeVar("T")

_TIMEOUTS = (5, 15)  # GitHub itself gives up on a request after 10 s
_CONNECTIONS = 64


class Transport:
    def __init__(self, repository_url: str, read_token: Callable[[], str], before_request: Callable[[], None]) -> None:
        self._base, self._read_token, self._before_request = repository_url, read_token, before_request
        self._token = ""
        self._session = requests.Session()
        for scheme in ("https://", "http://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=_CONNECTIONS))
        # No API version is named: each one is retired in time, and what HFR uses is the same in all of them.
        self._session.headers.update({"Accept": "application/vnd.github+json", "User-Agent": "hfr_celery"})
        # Proxies and certificates are looked up once; requests would search the environment on every call.
        self._options: Any = self._session.merge_environment_settings(repository_url, {}, None, None, None)
        self._session.trust_env = False

    def request(self, method: str, path: str, headers: dict[str, str] | None = None, **parts: Any) -> requests.Response:
        """A 2xx or 304 reply. Anything else raises a GitHubError."""
        token = self._token or self._renew_token()
        reply = self._send(method, path, token, headers, parts)
        if reply.status_code in (401, 403, 404) and not _is_rate_limit(reply):
            with suppress(InputError):  # the file may be in the middle of being replaced
                if (renewed := self._renew_token()) != token:
                    reply = self._send(method, path, renewed, headers, parts)
        _raise_for(reply)
        return reply

    def pages(self, path: str, per_page: int = 100) -> Iterator[requests.Response]:
        for page in itertools.count(1):
            reply = self.request("GET", path, params={"per_page": per_page, "page": page})
            yield reply
            if "next" not in reply.links:
                return

    def _renew_token(self) -> str:
        if not (token := self._read_token()):
            raise InputError("workflows need a token in GITHUB_PAT or GITHUB_PAT_FILE")
        if not (token.isascii() and token.isprintable()):
            raise InputError("the GitHub token has a line break or another stray character in it")
        self._token = token
        return token

    def _send(
        self, method: str, path: str, token: str, headers: dict[str, str] | None, parts: dict[str, Any]
    ) -> requests.Response:
        self._before_request()
        headers = {"Authorization": f"Bearer {token}", **(headers or {})}
        try:
            return self._session.request(
                method, self._base + path, headers=headers, timeout=_TIMEOUTS, **self._options, **parts
            )
        except requests.RequestException as error:
            if isinstance(getattr(error.args[0] if error.args else None, "reason", None), ConnectTimeoutError):
                raise NotSentError("GitHub cannot be reached") from None
            raise UnavailableError(f"GitHub gave no answer ({type(error).__name__})") from None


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
