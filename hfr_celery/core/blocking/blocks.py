"""The reasons for which HFR holds back, and what each one stops."""

import hashlib
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec.structs import replace

from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import EXPERIMENTS, Spec
from hfr_celery.core.placement.queues import RunQueue


class BlockKind(StrEnum):
    RATE_LIMIT = "rate-limit"
    OUTAGE = "outage"
    ACCESS = "access"  # the token is missing or refused
    LOST_RUNS = "lost-runs"  # GitHub accepts dispatches whose runs cannot be found
    PAUSE = "pause"  # by the operator; its subject is a node, or empty for all
    WORKFLOW = "workflow"  # it cannot be dispatched; its subject is a `Spec.workflow_ref`
    DOUBT = "doubt"  # Redis may have forgotten a dispatch; it is not stored, but follows from the Doubt
    UNFIT_REDIS = "unfit-redis"  # Redis is set so that it can forget
    JOB_BRAKE = "job-brake"
    NODE_BRAKE = "node-brake"  # for one workflow's runs on the node
    WORKFLOW_BRAKE = "workflow-brake"

    @property
    def stops_requests(self) -> bool:
        """GitHub is asked nothing about any run. Only GitHub can end such a block, so `hfr resume` does not."""
        return self in _STOPPING_REQUESTS

    @property
    def ends_when_github_answers(self) -> bool:
        return self in (BlockKind.OUTAGE, BlockKind.ACCESS)

    @property
    def needs_person(self) -> bool:
        return self not in (BlockKind.RATE_LIMIT, BlockKind.OUTAGE, BlockKind.DOUBT)

    def scope(self, subject: str = "") -> str:
        """The key under which a block is kept. There is at most one for each kind and subject."""
        return f"{self}:{subject}" if subject else self.value

    def brake_subject(self, run: Run) -> str:
        """That of a narrower brake begins with that of each wider one."""
        spec = run.spec
        if self is BlockKind.JOB_BRAKE:
            return f"{BlockKind.NODE_BRAKE.brake_subject(run)} {_job_digest(spec)}"
        return _wide_subject(run.campaign, spec.workflow_ref, spec.node if self is BlockKind.NODE_BRAKE else None)


_STOPPING_REQUESTS = (BlockKind.RATE_LIMIT, BlockKind.OUTAGE, BlockKind.ACCESS)
_STOPPING_DISPATCHES = (*_STOPPING_REQUESTS, BlockKind.UNFIT_REDIS, BlockKind.DOUBT, BlockKind.LOST_RUNS)
BRAKES = (BlockKind.JOB_BRAKE, BlockKind.NODE_BRAKE, BlockKind.WORKFLOW_BRAKE)  # from the narrowest


def brake_scopes(run: Run) -> list[str]:
    return [kind.scope(kind.brake_subject(run)) for kind in BRAKES]


def _wide_subject(campaign: str, workflow_ref: str, node: str | None) -> str:
    """Each campaign tests its own build, so the runs of one prove nothing about another's."""
    return (workflow_ref or "experiments") + (campaign and f" in {campaign}") + ("" if node is None else f" {node}")


def _job_digest(spec: Spec) -> str:
    return hashlib.sha256(repr(spec.job_identity).encode()).hexdigest()[:12]


class Block(Record):
    kind: BlockKind
    reason: str  # what is wrong, and what the operator can do
    since: float
    until: float | None = None  # when HFR tries again; None: not until the block is lifted
    strikes: int = 0  # how many tries in a row have met its cause
    subject: str = ""
    node: str | None = None  # to which a brake is confined
    campaign: str = ""  # whose runs a brake covers
    trial_at: float = 0.0  # when a brake may let the next run through
    trial: int | None = None  # the run that it lets through
    spared: tuple[str, ...] = ()  # the nodes that have been resumed under a pause of all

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

    def change_block(self, block: Block, **changes: object) -> None:
        self.set_block(replace(block, **changes))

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
        """Why no run of this node and workflow may start. A brake is not among the reasons, as it lets some through."""
        whole, own = self.holding(BlockKind.PAUSE), self.holding(BlockKind.PAUSE, node) if node else None
        paused = whole if whole and node not in whole.spared else own
        if paused or workflow_ref == EXPERIMENTS:
            return paused
        for_all = next(filter(None, map(self.holding, _STOPPING_DISPATCHES)), None)
        return for_all or self.holding(BlockKind.WORKFLOW, workflow_ref)

    @property
    def brakes(self) -> list[Block]:
        return [block for block in self.blocks.values() if block.kind in BRAKES]

    def brake_on(self, run: Run) -> Block | None:
        """At most one brake covers a run."""
        return next(filter(None, map(self.blocks.get, brake_scopes(run))), None) if self.brakes else None

    def brakes_all(self, queue: RunQueue) -> Block | None:
        """The brake that covers every run of this queue."""
        campaign, workflow_ref = queue.campaign, queue.workflow_ref
        on_node = self.block_of(BlockKind.NODE_BRAKE, _wide_subject(campaign, workflow_ref, queue.node))
        return on_node or self.block_of(BlockKind.WORKFLOW_BRAKE, _wide_subject(campaign, workflow_ref, None))

    def run_block(self, run: Run) -> Block | None:
        """Why this run may not start."""
        brake = self.brake_on(run)
        is_trial = brake and brake.trial == run.number and not run.needs_assessment
        return self.start_block(run.spec.node, run.spec.workflow_ref) or (None if is_trial else brake)

    def slots_of(self, node: str) -> int | None:
        return self.policy.slots_of(node, self.lab)
