"""The reasons for which HFR holds back, and what each one stops."""

from dataclasses import dataclass, field
from enum import StrEnum

from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import EXPERIMENTS


class BlockKind(StrEnum):
    RATE_LIMIT = "rate-limit"
    OUTAGE = "outage"
    ACCESS = "access"  # the token is missing or refused
    LOST_RUNS = "lost-runs"  # GitHub accepts dispatches whose runs cannot be found
    PAUSE = "pause"  # by the operator; its subject is a node, or empty for all
    WORKFLOW = "workflow"  # it cannot be dispatched; its subject is a `Spec.workflow_ref`

    @property
    def stops_requests(self) -> bool:
        """GitHub is asked nothing about any run. Only GitHub can end such a block, so `hfr resume` does not."""
        return self in _STOPPING_REQUESTS

    @property
    def ends_when_github_answers(self) -> bool:
        return self in (BlockKind.OUTAGE, BlockKind.ACCESS)

    @property
    def needs_person(self) -> bool:
        return self not in (BlockKind.RATE_LIMIT, BlockKind.OUTAGE)

    def scope(self, subject: str = "") -> str:
        """The key under which a block is kept. There is at most one for each kind and subject."""
        return f"{self}:{subject}" if subject else self.value


_STOPPING_REQUESTS = (BlockKind.RATE_LIMIT, BlockKind.OUTAGE, BlockKind.ACCESS)


class Block(Record):
    kind: BlockKind
    reason: str  # what is wrong, and what the operator can do
    since: float
    until: float | None = None  # when HFR tries again; None: not until the block is lifted
    strikes: int = 0  # how many tries in a row have met its cause
    subject: str = ""

    @property
    def scope(self) -> str:
        return self.kind.scope(self.subject)

    def holds(self, now: float) -> bool:
        return self.until is None or now < self.until


@dataclass
class Conditions:
    """What every decision takes into account. A rule may set and lift blocks, which commit with its other changes."""

    now: float
    policy: Policy
    blocks: dict[str, Block]  # by scope
    ticked_at: float = 0.0
    recovered_at: float = 0.0  # when GitHub last came back
    lab: Lab = field(default_factory=Lab)
    changed_scopes: set[str] = field(default_factory=set)

    def block_of(self, kind: BlockKind, subject: str = "") -> Block | None:
        """The stored block, even if its time has run out."""
        return self.blocks.get(kind.scope(subject))

    def set_block(self, block: Block) -> None:
        if self.blocks.get(block.scope) != block:
            self.blocks[block.scope] = block
            self.changed_scopes.add(block.scope)

    def lift(self, block: Block | None) -> None:
        if block and self.blocks.pop(block.scope, None):
            self.changed_scopes.add(block.scope)

    def holding(self, kind: BlockKind, subject: str = "") -> Block | None:
        block = self.block_of(kind, subject)
        return block if block and block.holds(self.now) else None

    @property
    def github_block(self) -> Block | None:
        """Why GitHub cannot be asked anything."""
        return next(filter(None, map(self.holding, _STOPPING_REQUESTS)), None) if self.blocks else None

    @property
    def github_up_since(self) -> float | None:
        if self.github_block:
            return None
        limit = self.block_of(BlockKind.RATE_LIMIT)
        return max(self.recovered_at, limit.until or 0.0 if limit else 0.0)

    def start_block(self, node: str, workflow_ref: str) -> Block | None:
        """Why no run of this node and workflow may start."""
        paused = self.holding(BlockKind.PAUSE) or self.holding(BlockKind.PAUSE, node)
        if paused or workflow_ref == EXPERIMENTS:
            return paused
        return self.github_block or self.holding(BlockKind.LOST_RUNS) or self.holding(BlockKind.WORKFLOW, workflow_ref)

    def slots_of(self, node: str) -> int | None:
        return self.policy.slots_of(node, self.lab)
