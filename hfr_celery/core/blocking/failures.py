"""What a failed request says about GitHub or a workflow, and the blocks that follow from it."""

from enum import Enum, auto
from typing import NamedTuple

from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions
from hfr_celery.core.model.policy import LONGEST_RETRY_WAIT

_UNSTATED_WAIT = 60  # GitHub's advice for a rate limit that names no time
_LONGEST_RATE_LIMIT_WAIT = 3600
_STRIKES_FORGOTTEN_AFTER = 600
_MAX_LOST_IN_A_ROW = 3
_TOKEN_ADVICE = "Put a token with Actions write access into GITHUB_PAT_FILE (or set GITHUB_PAT and restart)"


class FailureKind(Enum):
    UNANSWERED = auto()  # a write may or may not have taken effect; after any other kind, it has not
    NOT_SENT = auto()
    HELD_BACK = auto()  # by HFR itself, during a rate limit
    RATE_LIMITED = auto()
    NOT_CONFIGURED = auto()  # this worker lacks GitHub's settings
    TOKEN_REFUSED = auto()
    REFUSED = auto()
    INPUTS_REFUSED = auto()  # of one run's dispatch
    WRONG_PROTOCOL = auto()  # the dispatch can be sent again in another form


class Failure(NamedTuple):
    kind: FailureKind
    message: str
    wait: float | None = None  # how long a rate limit lasts, if GitHub said


def request_failed(conditions: Conditions, failure: Failure) -> bool:
    """Returns whether it takes a probe to tell if the failure concerns all of GitHub or only that request."""
    if failure.kind in (FailureKind.RATE_LIMITED, FailureKind.NOT_CONFIGURED, FailureKind.TOKEN_REFUSED):
        probe_failed(conditions, failure)
        return False
    return not conditions.github_block


def probe_failed(conditions: Conditions, failure: Failure) -> None:
    match failure.kind:
        case FailureKind.HELD_BACK:
            return
        case FailureKind.RATE_LIMITED:
            _rate_limited(conditions, failure)
            return
        case FailureKind.NOT_CONFIGURED:
            advice = "Mend that where the workers run; a changed variable needs their restart"
            kind, reason = BlockKind.ACCESS, f"{failure.message}. {advice}"
        case FailureKind.TOKEN_REFUSED:
            kind, reason = BlockKind.ACCESS, f"{failure.message}. {_TOKEN_ADVICE}"
        case FailureKind.REFUSED:
            cause = f"the repository's runs cannot be read ({failure.message})"
            kind, reason = BlockKind.ACCESS, f"{cause}. {_TOKEN_ADVICE}"
        case _:
            kind, reason = BlockKind.OUTAGE, f"{failure.message}. HFR asks again on every tick, and goes on by itself"
    earlier = conditions.block_of(kind)
    conditions.set_block(Block(kind, reason, earlier.since if earlier else conditions.now))


def probe_succeeded(conditions: Conditions) -> bool:
    """Returns whether that ended a block."""
    ended = _awaiting_probe(conditions)
    for block in ended:
        conditions.lift(block)
        conditions.recovered_at = conditions.now
    return bool(ended)


def is_probe_due(conditions: Conditions) -> bool:
    return bool(_awaiting_probe(conditions))


def forget_old_rate_limit(conditions: Conditions) -> None:
    """A rate limit is kept for a while after its end, so that another soon after it is waited out for longer."""
    limit = conditions.block_of(BlockKind.RATE_LIMIT)
    if limit and not limit.holds(conditions.now - _STRIKES_FORGOTTEN_AFTER):
        conditions.lift(limit)
        conditions.recovered_at = max(conditions.recovered_at, limit.until or 0)


def workflow_failed(conditions: Conditions, workflow_ref: str, cause: str) -> None:
    """The workflow is at fault, so its next run would fare no better."""
    reason = f"{workflow_ref} cannot be dispatched: {cause}\nHFR tries again by itself; `hfr resume` does so at once"
    block = Block(BlockKind.WORKFLOW, reason, conditions.now, subject=workflow_ref)
    _strike(conditions, block, conditions.policy.first_retry_wait, LONGEST_RETRY_WAIT)


def workflow_worked(conditions: Conditions, workflow_ref: str) -> None:
    conditions.lift(conditions.block_of(BlockKind.WORKFLOW, workflow_ref))


def run_was_lost(conditions: Conditions) -> None:
    """GitHub accepted a dispatch and never showed its run. The block counts them, and holds only from the third."""
    earlier = conditions.block_of(BlockKind.LOST_RUNS)
    lost = earlier.strikes + 1 if earlier else 1
    reason = (
        f"GitHub accepted {_MAX_LOST_IN_A_ROW} dispatches in a row whose runs could not be found. "
        "Make the workflow's run-name show the id input, then run `hfr resume`"
    )
    until = None if lost >= _MAX_LOST_IN_A_ROW else 0
    conditions.set_block(Block(BlockKind.LOST_RUNS, reason, conditions.now, until, lost))


def run_was_seen(conditions: Conditions) -> None:
    conditions.lift(conditions.block_of(BlockKind.LOST_RUNS))


def _awaiting_probe(conditions: Conditions) -> list[Block]:
    return [block for block in conditions.blocks.values() if block.kind.ends_when_github_answers]


def _rate_limited(conditions: Conditions, failure: Failure) -> None:
    now = conditions.now
    block = Block(BlockKind.RATE_LIMIT, f"{failure.message}. HFR goes on by itself when it has run out", now)
    if failure.wait is None:
        _strike(conditions, block, _UNSTATED_WAIT, _LONGEST_RATE_LIMIT_WAIT)
        return
    block.until = now + max(failure.wait, 1)
    if earlier := conditions.holding(BlockKind.RATE_LIMIT):
        block.since, block.until = earlier.since, max(block.until, earlier.until or 0)
    conditions.set_block(block)


def _strike(conditions: Conditions, block: Block, first_wait: float, longest_wait: float) -> None:
    """Set a block that lifts by itself, and lasts twice as long each time that its cause is still there."""
    if earlier := conditions.blocks.get(block.scope):
        if earlier.holds(conditions.now):
            return
        block.since, block.strikes = earlier.since, earlier.strikes
    block.until = conditions.now + min(first_wait * 2 ** min(block.strikes, 20), longest_wait)
    block.strikes += 1
    conditions.set_block(block)
