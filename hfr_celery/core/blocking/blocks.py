"""The reasons for which HFR holds back, and what each one stops."""

from dataclasses import dataclass

from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import EXPERIMENTS

RATE_LIMIT, OUTAGE, ACCESS, LOST_RUNS, PAUSE = "rate-limit", "outage", "access", "lost-runs", "pause"
MAX_LOST_IN_A_ROW = 3
LOST_RUNS_REASON = (
    f"GitHub accepted {MAX_LOST_IN_A_ROW} dispatches in a row whose runs could not be found. "
    "Make the workflow's run-name show the id input, then run `hfr resume`"
)
_LONGEST_WAIT = 3600


def node_pause(node: str) -> str:
    return f"{PAUSE}:{node}"


def workflow_scope(workflow_ref: str) -> str:
    return f"workflow:{workflow_ref}"


class Block(Record):
    scope: str
    reason: str  # what is wrong, and what the operator can do
    since: float
    until: float | None = None
    strikes: int = 0

    def holds(self, now: float) -> bool:
        return self.until is None or now < self.until


def strike(earlier: Block | None, scope: str, reason: str, first_wait: float, now: float) -> Block:
    """A block that lifts by itself, and lasts twice as long each time that its cause is still there."""
    if earlier and earlier.holds(now):
        return earlier
    strikes = earlier.strikes + 1 if earlier else 1
    wait = min(first_wait * 2 ** min(strikes - 1, 20), max(first_wait, _LONGEST_WAIT))
    return Block(scope, reason, earlier.since if earlier else now, now + wait, strikes)


@dataclass(frozen=True)
class Conditions:
    """What every decision takes into account."""

    now: float
    policy: Policy
    blocks: dict[str, Block]
    ticked_at: float = 0.0
    recovered_at: float = 0.0  # when GitHub last came back

    def _first(self, *scopes: str) -> Block | None:
        blocks = (self.blocks.get(scope) for scope in scopes)
        return next((block for block in blocks if block and block.holds(self.now)), None)

    @property
    def github_block(self) -> Block | None:
        """Why GitHub cannot be asked anything."""
        return self._first(RATE_LIMIT, OUTAGE, ACCESS)

    @property
    def github_up_since(self) -> float | None:
        if self.github_block:
            return None
        limit = self.blocks.get(RATE_LIMIT)
        return max(self.recovered_at, limit.until or 0.0 if limit else 0.0)

    def start_block(self, node: str, workflow_ref: str) -> Block | None:
        """Why no run of this node and workflow_ref may start."""
        paused = self._first(PAUSE, node_pause(node))
        if paused or workflow_ref == EXPERIMENTS:
            return paused
        return self.github_block or self._first(LOST_RUNS, workflow_scope(workflow_ref))
