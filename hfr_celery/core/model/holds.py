"""Holds: machines that are kept from all jobs, for a person or because they are bad."""

from dataclasses import dataclass
from enum import StrEnum

from hfr_celery.core.model.health_checks import PendingCheck
from hfr_celery.core.model.records import Record


class HoldPhase(StrEnum):
    WANTED = "wanted"  # HFR reserves the machine as soon as it is free
    IN_PLACE = "in place"
    LENT = "lent"  # somebody has removed the reservation, and has a while to take the machine
    BORROWED = "borrowed"  # somebody has taken it since


class Hold(Record):
    reason: str
    since: float  # when it was asked for
    until: float | None = None  # when it ends; one that has `seconds` gets this when it is granted
    by: str = ""  # who asked
    seconds: float | None = None  # how long it lasts from when it is granted
    start: float | None = None  # it is not granted before this
    node: str = ""  # it asked for any machine of this node
    phase: HoldPhase = HoldPhase.WANTED
    granted_at: float | None = None  # when its reservation was first in place
    in_sight_since: float | None = None  # the machine's `since` when the reservation was last seen on it
    lent_at: float | None = None
    check: PendingCheck | None = None  # the health check that is to run, or is running, under it
    is_automatic: bool = False  # HFR made it, because runs got no result there

    @property
    def is_persons(self) -> bool:
        return not (self.is_automatic or self.check)

    @property
    def gives_way(self) -> bool:
        """A person's hold takes its place. A check that is running has the machine until it ends."""
        return not self.is_persons and not (self.check and self.check.worker)

    def expected_end(self, free_at: float) -> float | None:
        """`free_at` is when its machine can be had. None if it lasts until it is released."""
        if self.until is None and self.seconds is not None:
            return max(free_at, self.start or free_at) + self.seconds
        return self.until


class WaitingHold(Record):
    """A hold whose start has not come, or for which no machine of its node has been free."""

    hold: Hold
    machine: str = ""  # empty if any of the hold's node will do

    @property
    def due_at(self) -> float:
        return self.hold.start or self.hold.since


@dataclass
class Holds:
    placed: dict[str, Hold]  # by machine
    waiting: list[WaitingHold]
