"""The host from which artifacts are downloaded. It is not GitHub's API, and must never be sent the token."""

import secrets
import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router

from hfr_celery.simulator.loop import LOOPBACK


class Storage:
    def __init__(self, address: str) -> None:
        self.host = "localhost" if address == LOOPBACK else address  # under another name than the API, where it has one
        self.port = 0
        self.link_lifetime = 60.0  # seconds
        self.downloads = 0
        self.tokens_seen = 0
        self.router = Router([Route("/{signature}", self._download)])
        self._links: dict[str, tuple[bytes, float]] = {}

    def link(self, content: bytes) -> str:
        signature = secrets.token_hex(16)
        self._links[signature] = (content, time.time() + self.link_lifetime)
        return f"http://{self.host}:{self.port}/{signature}"

    async def _download(self, request: Request) -> Response:
        self.tokens_seen += "authorization" in request.headers
        content, valid_until = self._links.get(request.path_params["signature"], (b"", 0))
        if time.time() >= valid_until:
            return Response("<Error><Code>AuthenticationFailed</Code></Error>", 403, media_type="application/xml")
        self.downloads += 1
        return Response(content, media_type="application/zip")
