"""What can go wrong with a request to GitHub, told apart by what HFR has to do about it."""

from hfr_celery.core.blocking.failures import Failure, FailureKind
from hfr_celery.errors import HfrError


class GitHubError(HfrError):
    kind: FailureKind


class UnavailableError(GitHubError):
    """No usable answer. A write may or may not have taken effect."""

    kind = FailureKind.UNANSWERED


class NotSentError(UnavailableError):
    """The request never left."""

    kind = FailureKind.NOT_SENT


class BackingOffError(GitHubError):
    """The request was held back, because a rate limit has not run out."""

    kind = FailureKind.HELD_BACK


class RateLimitedError(GitHubError):
    kind = FailureKind.RATE_LIMITED

    def __init__(self, message: str, wait: float | None) -> None:
        super().__init__(message)
        self.wait = wait  # None if GitHub did not say


class TokenError(GitHubError):
    """GitHub does not accept the token."""

    kind = FailureKind.TOKEN_REFUSED


class RefusedError(GitHubError):
    """Any other 4xx. It had no effect."""

    kind = FailureKind.REFUSED

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status, self.message = status, message


def as_failure(error: HfrError) -> Failure:
    """The error as the core's rules take it. Any but a GitHubError says that GitHub's settings are missing here."""
    kind = error.kind if isinstance(error, GitHubError) else FailureKind.NOT_CONFIGURED
    return Failure(kind, str(error), error.wait if isinstance(error, RateLimitedError) else None)
