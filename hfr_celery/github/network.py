"""Carries a request to GitHub's host, through any proxy, and names the cause if it does not get there."""

import os
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError

from hfr_celery.errors import HfrError, InputError
from hfr_celery.github.errors import NotSentError, UnavailableError

_TIMEOUTS = (5, 15)  # GitHub itself gives up on a request after 10 s
_CONNECTIONS = 64
_MAX_REDIRECTS = 5
_MOVED = (301, 307, 308)


class Network:
    def __init__(self, url: str) -> None:
        self._session = requests.Session()
        for scheme in ("https://", "http://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=_CONNECTIONS))
        # No API version is named: each one is retired in time, and what HFR uses is the same in all of them.
        self._session.headers.update({"Accept": "application/vnd.github+json", "User-Agent": "hfr_celery"})
        # Proxies and certificates are looked up once; requests would search the environment on every call.
        found = self._session.merge_environment_settings(url, {}, None, None, None)
        authorities = os.environ.get("SSL_CERT_FILE") or True if found["verify"] is True else found["verify"]
        self._options: dict[str, Any] = {"proxies": found["proxies"], "verify": authorities, "timeout": _TIMEOUTS}
        self._session.trust_env = False

    def send(self, method: str, url: str, **parts: Any) -> requests.Response:
        """Repeats the very request where its address has moved. On a 301, requests would make a GET of it."""
        for _ in range(_MAX_REDIRECTS):
            reply = self._send_once(method, url, parts | {"allow_redirects": False})
            if reply.status_code not in _MOVED or not reply.is_redirect:
                return reply
            target = urljoin(url, reply.headers["Location"])
            if self._session.should_strip_auth(url, target):  # type: ignore[no-untyped-call]
                raise InputError(f"GITHUB_URL has moved to {origin(target)}, which HFR does not send the token to")
            url, parts = target, parts | ({"params": None} if urlsplit(target).query else {})
        raise NotSentError("GitHub's address redirects in a circle")

    def _send_once(self, method: str, url: str, parts: dict[str, Any]) -> requests.Response:
        try:
            return self._session.request(method, url, **self._options | parts)
        except requests.RequestException as error:
            raise _explained(error) from None
        except OSError as error:  # the file of authorities is missing
            raise InputError(f"REQUESTS_CA_BUNDLE: {error}") from None


def origin(url: str) -> str:
    """Without the login, path and query, which can hold secrets."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _explained(error: requests.RequestException) -> HfrError:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return InputError(
                f"GitHub's certificate is not trusted: {cause.verify_message.rstrip('.')}. "
                "For a private authority, set REQUESTS_CA_BUNDLE to a file with its certificate"
            )
    by_proxy = isinstance(error, requests.exceptions.ProxyError)
    if any(isinstance(cause, ConnectTimeoutError) for cause in causes):
        return NotSentError("the proxy to GitHub cannot be reached" if by_proxy else "GitHub cannot be reached")
    if by_proxy and (refusal := str(causes[-1])).startswith("Tunnel connection failed"):
        return NotSentError(f"the proxy does not connect to GitHub ({refusal})")
    tls_fault = next((cause.reason for cause in causes if isinstance(cause, ssl.SSLError)), None)
    return UnavailableError(f"GitHub gave no answer ({f'TLS: {tls_fault}' if tls_fault else type(error).__name__})")


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error and those that requests and urllib3 have wrapped in it, outermost first."""
    yield error
    wrapped = (getattr(error, "reason", None), *error.args)
    if inner := next((each for each in wrapped if isinstance(each, BaseException)), None):
        yield from _causes(inner)
