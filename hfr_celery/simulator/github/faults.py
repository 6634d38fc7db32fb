"""The ways in which GitHub can be made to misbehave."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from starlette.responses import JSONResponse, Response

from hfr_celery.simulator.job import Job


class ApiError(Exception):
    """An answer with GitHub's error body."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
        self.response: Response = JSONResponse(body, status, headers)


@dataclass(frozen=True)
class DispatchFailure:
    status: int
    message: str
    makes_run: bool


@dataclass
class RateLimit:
    until: float
    secondary: bool
    status: int
    announced: bool = False  # a client has been told to back off

    def refusal(self) -> ApiError:
        if self.secondary:
            wait = {"retry-after": str(math.ceil(self.until - time.time()))}
            return ApiError(self.status, "You have exceeded a secondary rate limit. Please wait a few minutes.", wait)
        spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(math.ceil(self.until))}
        return ApiError(self.status, "API rate limit exceeded for user ID 1.", spent)


@dataclass(slots=True)
class Faults:
    """Set any of these at any time. Times are in seconds, and may be `math.inf`."""

    latency: float = 0  # a request takes effect at once, and its answer comes this much later
    outage: bool = False  # every answer is an HTML page with status 503
    old_enterprise_server: bool = False  # a dispatch returns no id, and `return_run_details` is refused
    fresh_id_unknown_for: float = 0  # a run younger than this is 404 by id
    title_delay: float = 0  # a run younger than this has the workflow's name for a title
    filtered_list_lag: float = 0  # a run younger than this is missing from lists with a filter
    failing_urls: str = ""  # a pattern; requests whose URL has it get a 502
    after_dispatch: Callable[[Job], object] | None = None  # called on a thread of its own; the answer waits for it
    moves_with_301: bool = False  # after a rename a POST too gets a 301, as from a proxy
    checks_readable: bool = True  # whether the token may read annotations
    cancels_allowed: bool = True  # otherwise a cancel gets a 403
    dispatch_failures: deque[DispatchFailure] = field(default_factory=deque)
    limit: RateLimit | None = None

    def fail_next_dispatch(
        self, status: int = 500, message: str = "Failed to run workflow dispatch", *, makes_run: bool = False
    ) -> None:
        """Each call spoils one more valid dispatch."""
        self.dispatch_failures.append(DispatchFailure(status, message, makes_run))

    def rate_limit(self, seconds: float, *, secondary: bool = False, status: int = 403) -> None:
        """Refuse every request for `seconds` from now."""
        self.limit = RateLimit(time.time() + seconds, secondary, status)
