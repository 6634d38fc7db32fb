"""Who may ask for what. Every request passes here before its body is read."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.middleware.base import RequestResponseEndpoint

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")  # how their names begin


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, token: str, *, on_loopback: bool) -> None:
        self._token, self._on_loopback = token.encode(), on_loopback

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._refusal(request) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        is_change = request.method not in ("GET", "HEAD")
        if is_change and _is_from_another_site(request):
            return JSONResponse({"detail": "changes cannot be made from another site"}, 403)
        if self._has_token(request) or (not is_change and self._is_free_to_read(request)):
            return None
        cause = "the token is wrong" if "authorization" in request.headers else "this needs the token"
        detail = f"{cause}; send `Authorization: Bearer` with the value of HFR_API_TOKEN"
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})

    def _has_token(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token)

    def _is_free_to_read(self, request: Request) -> bool:
        path = request.scope["path"]
        if path in ("/", "/healthz") or path.startswith("/static/"):
            return True
        # A site whose name has been pointed at 127.0.0.1 (DNS rebinding) still sends that name as the host.
        return self._on_loopback and is_loopback(_host_name(request)) and not _is_relayed(request)


def _is_relayed(request: Request) -> bool:
    """A proxy may have written a loopback address as the host. Unless told to, nginx adds no header but speaks 1.0."""
    return request.scope["http_version"] == "1.0" or any(name.startswith(_PROXY_HEADERS) for name in request.headers)


def _host_name(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _is_from_another_site(request: Request) -> bool:
    """Browsers send at least one of these two headers, and other clients neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
