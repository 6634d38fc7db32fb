"""A GitHub App that is installed on the repository, and the tokens that it has been given."""

import secrets
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hfr_celery.simulator.github.certificates import pem_of
from hfr_celery.simulator.github.faults import ApiError
from hfr_celery.simulator.github.showing import timestamp

_APP_ID, _INSTALLATION_ID = 1234, 5678
_LONGEST_JWT = 600


class App:
    def __init__(self) -> None:
        self.installed = True
        self.token_lifetime = 3600.0  # seconds
        self.tokens: dict[str, float] = {}  # when each expires; clearing it revokes them
        self._key = rsa.generate_private_key(65537, 2048)

    @property
    def environment(self) -> dict[str, str]:
        return {"GITHUB_APP_ID": str(_APP_ID), "GITHUB_APP_KEY": pem_of(self._key).decode()}

    def gave(self, token: str) -> bool:
        return time.time() < self.tokens.get(token, 0)

    def signed(self, token: str) -> bool:
        try:
            claims = jwt.decode(
                token,
                jwt.Key.load(self._key.public_key(), "RS256"),
                ["RS256"],
                issuer=str(_APP_ID),
                options={"require": ["iat", "exp"]},
            )
        except jwt.PyJWTError:
            return False
        return bool(claims["exp"] <= time.time() + _LONGEST_JWT)

    async def get_installation(self, request: Request) -> Response:
        if not self.installed:
            raise ApiError(404, "Not Found")
        return JSONResponse({"id": _INSTALLATION_ID, "app_id": _APP_ID})

    async def grant_token(self, request: Request) -> Response:
        if not self.installed or request.path_params["installation"] != _INSTALLATION_ID:
            raise ApiError(404, "Not Found")
        token = f"ghs_{secrets.token_hex(18)}"
        self.tokens[token] = time.time() + self.token_lifetime
        return JSONResponse({"token": token, "expires_at": timestamp(self.tokens[token])}, 201)
