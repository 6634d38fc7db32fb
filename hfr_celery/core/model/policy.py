"""The settings that the rules depend on."""

from msgspec import field

from hfr_celery.core.model.gaps import GapRule
from hfr_celery.core.model.health_checks import CheckSettings
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.quiet import QuietWindow
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.verdicts import Verdict

NO_NODE = ""  # the node of experiments that need no machine
NODELESS_AT_ONCE = 8
LONGEST_RETRY_WAIT = 15 * 60


class Policy(Record, omit_defaults=False):
    """Times are in seconds."""

    tick_interval: float = 30
    settle_time: float = 300
    max_waiting_time: float = 600 * 60
    re_run_canceled: bool = False
    max_re_runs: int = 3
    max_denials: int = 3
    verdict_on_error: Verdict = Verdict.ERROR
    slots: dict[str, int] = field(default_factory=dict)  # as set; `slots_of` says where they apply
    log_url: str = ""
    health_checks: dict[str, CheckSettings] = field(default_factory=dict)  # by node
    require_results: bool = True
    holds_bad_machines: bool = True
    first_hold: float | None = None  # of a bad machine; by default it follows from `settle_time`
    quiet_windows: dict[str, list[QuietWindow]] = field(default_factory=dict)  # by node; no list is empty
    gaps: GapRule = field(default_factory=GapRule)

    def slots_of(self, node: str, lab: Lab) -> int | None:
        """How many runs fit at once on a slot node: one that has a number of slots and no testbed. Else None."""
        if node == NO_NODE:
            return NODELESS_AT_ONCE
        return None if lab.machines_of(node) else self.slots.get(node)

    @property
    def first_retry_wait(self) -> float:
        """How long HFR waits before it first tries again what it has had to stop."""
        return min(self.settle_time, 60)

    @property
    def lease_time(self) -> float:
        """How long a worker that is running steps may stay silent."""
        return min(max(self.settle_time, 4), 60)

    @property
    def overdue_after(self) -> float:
        """The age at which something that happens on every tick has stopped happening."""
        return 3 * self.tick_interval + 5
