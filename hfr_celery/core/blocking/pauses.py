"""The operator's pauses of dispatching."""

from collections.abc import Sequence

from msgspec.structs import replace

from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions

RUNS_SCOPE = "runs"  # stands for the pauses of single runs, which are no blocks


def pause(conditions: Conditions, nodes: Sequence[str] = ()) -> None:
    """Start nothing more, on these nodes or on any. What is under way is followed to its end."""
    for node in nodes:
        reason = f"the operator paused {node}; `hfr resume --node {node}` ends that"
        conditions.set_block(Block(BlockKind.PAUSE, reason, conditions.now, subject=node))
    if not nodes:
        _pause_all(conditions, conditions.now, ())


def resume(conditions: Conditions, nodes: Sequence[str] = (), scope: str | None = None) -> list[Block]:
    """End the block of that scope, or the pauses and brakes of these nodes, or all that a person can end.

    Returns what has ended. A pause of all nodes goes on for the others.
    """

    def is_chosen(block: Block) -> bool:
        if nodes:
            return (block.subject if block.kind is BlockKind.PAUSE else block.node) in nodes
        return scope in (None, block.scope) and not block.kind.stops_requests

    chosen = list(filter(is_chosen, conditions.blocks.values()))
    ended = {block.scope: block for block in chosen if block.holds(conditions.now)}
    for block in chosen:
        conditions.lift(block)
    if nodes and (whole := conditions.block_of(BlockKind.PAUSE)):
        shares = [replace(whole, subject=node, spared=()) for node in nodes if node not in whole.spared]
        ended |= {share.scope: share for share in shares}
        _pause_all(conditions, whole.since, tuple(sorted({*whole.spared, *nodes})))
    return list(ended.values())


def _pause_all(conditions: Conditions, since: float, spared: tuple[str, ...]) -> None:
    what = f"all nodes but {' and '.join(spared)}" if spared else "it"
    reason = f"the operator paused {what}; `hfr resume` ends that"
    conditions.set_block(Block(BlockKind.PAUSE, reason, since, spared=spared))
