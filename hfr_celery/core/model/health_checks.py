"""Health checks: a node's test case, run on a machine that a hold keeps for it. A check is no run of a campaign."""

from enum import StrEnum

from hfr_celery.core.model.records import Record
from hfr_celery.core.model.verdicts import Verdict


class CheckSettings(Record):
    """What a node asks for. Times are in seconds."""

    test_case: str
    time_limit: float
    interval: float | None = None  # between the checks of an idle machine; None if there are none


class Occasion(StrEnum):
    ASKED = "asked"  # by `hfr testbed check`
    AFTER_HOLD = "after_hold"  # an automatic hold is over
    IDLE = "idle"
    AFTER_FAILURE = "after_failure"


class PendingCheck(Record, omit_defaults=False):
    """A check that is due, or under a worker's lease. It is part of the machine's hold."""

    occasion: Occasion
    due_at: float
    worker: str = ""  # unique to one execution; empty until a worker takes it
    renewed_at: float = 0.0
    doubted_at: float | None = None  # when a tick first found the lease overdue


class CheckResult(Record, omit_defaults=False):
    """How a machine's latest check ended."""

    id: str  # of its execution; it names the folder of its log
    ended_at: float
    verdict: Verdict
    fault: str = ""  # why the test case could not be run at all, which says nothing about the machine
    failures: int = 0  # the checks in a row that the machine has failed
    keeps_out: bool = False  # the machine gets no run until it passes, or the operator releases it

    @property
    def has_failed(self) -> bool:
        return self.verdict.is_bad and not self.fault
