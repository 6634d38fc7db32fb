"""Where the token for a request comes from: a person's, or a GitHub App's for an hour at a time."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import msgspec

from hfr_celery.config.environment import Environment, secret
from hfr_celery.errors import InputError
from hfr_celery.github.errors import GitHubError, NotSentError, RefusedError, TokenError, UnavailableError
from hfr_celery.github.transport import Tokens, Transport, decoded, server_time

_RENEWAL_SHARE = 0.75  # of an installation token's life, after which the next is fetched
_REFETCH_PAUSE = 60  # a 403 or 404 may mean that the App's rights have changed, but mostly does not
_CLOCK_MARGIN = 60
_LONGEST_JWT = 600

_now = time.time  # tokens age while the host sleeps, which a monotonic clock does not count


def tokens_for(environment: Environment, before_request: Callable[[], None]) -> Tokens:
    if not (app_id := secret("GITHUB_APP_ID")):
        return PersonalToken()
    as_app = Transport(environment.github_url, _AppIdentity(app_id), before_request)
    return InstallationToken(as_app, environment.repository_url.removeprefix(environment.github_url))


class PersonalToken:
    def __init__(self) -> None:
        self._token = ""

    def current(self) -> str:
        return self._token or self._read()

    def after_refusal(self, token: str, status: int) -> str:
        with suppress(InputError):  # the file may be in the middle of being replaced
            return self._read()
        return token

    def _read(self) -> str:
        if not (token := secret("GITHUB_PAT")):
            raise InputError("workflows need a token in GITHUB_PAT or GITHUB_PAT_FILE, or a GITHUB_APP_ID")
        if not (token.isascii() and token.isprintable()):
            raise InputError("the GitHub token has a line break or another stray character in it")
        self._token = token
        return token


class _Installation(msgspec.Struct):
    id: int


class _Granted(msgspec.Struct):
    token: str
    expires_at: datetime


class InstallationToken:
    def __init__(self, as_app: Transport, repository_path: str) -> None:
        self._as_app, self._repository_path = as_app, repository_path
        self._lock = threading.Lock()
        self._token = ""
        self._fetched_at = self._renew_at = self._expires_at = 0.0

    def current(self) -> str:
        with self._lock:
            if _now() >= self._renew_at:
                try:
                    self._fetch()
                except (GitHubError, InputError):
                    if _now() >= self._expires_at:
                        raise
                    self._renew_at = min(_now() + _REFETCH_PAUSE, self._expires_at)
            return self._token

    def after_refusal(self, token: str, status: int) -> str:
        with self._lock:
            if token == self._token and status == 401:
                self._renew_at = self._expires_at = 0
            elif token == self._token and _now() > self._fetched_at + _REFETCH_PAUSE:
                self._renew_at = 0
        return self.current()

    def _fetch(self) -> None:
        """Its errors must not pass for those of the request that needs the token, which has not been sent."""
        self._fetched_at = _now()
        try:
            installation = decoded(self._as_app.request("GET", f"{self._repository_path}/installation"), _Installation)
            reply = self._as_app.request("POST", f"/app/installations/{installation.id}/access_tokens", json={})
            granted = decoded(reply, _Granted)
        except UnavailableError as error:
            raise NotSentError(str(error)) from None
        except TokenError:
            raise InputError("GitHub refuses the App: check GITHUB_APP_ID, its key, and this host's clock") from None
        except RefusedError as error:
            raise InputError(f"the GitHub App gets no token; is it installed on the repository? ({error})") from None
        life = granted.expires_at.timestamp() - server_time(reply)
        self._token = granted.token
        self._renew_at, self._expires_at = self._fetched_at + _RENEWAL_SHARE * life, self._fetched_at + life


class _AppIdentity:
    """The App's own signed word, which is good only for getting installation tokens."""

    def __init__(self, app_id: str) -> None:
        self._app_id = app_id

    def current(self) -> str:
        import jwt

        if not (key := secret("GITHUB_APP_KEY")):
            raise InputError("GITHUB_APP_ID needs the App's private key in GITHUB_APP_KEY_FILE or GITHUB_APP_KEY")
        issued = int(time.time()) - _CLOCK_MARGIN
        try:
            claims = {"iss": self._app_id, "iat": issued, "exp": issued + _LONGEST_JWT}
            return jwt.encode(claims, jwt.Key.load(key, "RS256"), "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise InputError("the GitHub App's key is not the private key, in PEM, that GitHub gives out") from None

    def after_refusal(self, token: str, status: int) -> str:
        return token
