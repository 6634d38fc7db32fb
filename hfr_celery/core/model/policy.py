"""The settings that the rules depend on."""

from msgspec import field

from hfr_celery.core.model.records import Record
from hfr_celery.core.model.verdicts import Verdict

NO_NODE = ""  # the node of experiments that need no machine
NODELESS_AT_ONCE = 8


class Policy(Record, omit_defaults=False):
    """Times are in seconds."""

    tick_interval: float = 30
    settle_time: float = 300
    max_waiting_time: float = 600 * 60
    re_run_canceled: bool = False
    max_re_runs: int = 3
    max_denials: int = 3
    verdict_on_error: Verdict = Verdict.ERROR
    slots: dict[str, int] = field(default_factory=dict)
    log_url: str = ""

    def slots_of(self, node: str) -> int | None:
        """How many runs fit at once on a node without testbeds; None for any other node."""
        return NODELESS_AT_ONCE if node == NO_NODE else self.slots.get(node)

    @property
    def lease_time(self) -> float:
        """How long a worker that is running steps may stay silent."""
        return min(max(self.settle_time, 2), 60)

    @property
    def overdue_after(self) -> float:
        """The age at which something that happens on every tick has stopped happening."""
        return 3 * self.tick_interval + 5
