"""When a watcher may act on the machines. Times are its own monotonic clock's, so Redis's clock plays no part."""

import math

LEASE_SECONDS = 5
_ACTING_SECONDS = 4  # the rest of the lease is for a command that is on its way


class ActingTime:
    """Ends before anybody else can take the lease, and begins after the last holder's has ended."""

    def __init__(self) -> None:
        self._from, self._until = -math.inf, -math.inf
        self._others_renewal = ""
        self._is_over = False

    def includes(self, now: float) -> bool:
        return not self._is_over and self._from <= now < self._until

    def saw_renewal_by_other(self, renewal: str, now: float) -> None:
        """`renewal` names another watcher's latest; it is empty if that one has given the lease up."""
        self._until = -math.inf
        if renewal != self._others_renewal:
            # Redis ends a lease early when its clock jumps ahead, and the holder does not know.
            self._others_renewal, self._from = renewal, now + _ACTING_SECONDS if renewal else now

    def renewed(self, asked_at: float) -> None:
        """The answer may have been long on its way, so the time counts from the request."""
        self._until = asked_at + _ACTING_SECONDS

    def end(self) -> None:
        self._is_over = True
