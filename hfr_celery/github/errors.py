"""What can go wrong with a request to GitHub, told apart by what HFR has to do about it."""

from hfr_celery.errors import HfrError


class GitHubError(HfrError):
    pass


class UnavailableError(GitHubError):
    """No usable answer. A write may or may not have taken effect."""


class NotSentError(UnavailableError):
    """The request never left."""


class BackingOffError(GitHubError):
    """The request was held back, because a rate limit has not run out."""


class RateLimitedError(GitHubError):
    def __init__(self, message: str, wait: float | None) -> None:
        super().__init__(message)
        self.wait = wait  # None if GitHub did not say


class TokenError(GitHubError):
    """GitHub does not accept the token."""


class RefusedError(GitHubError):
    """Any other 4xx. It had no effect."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status, self.message = status, message
