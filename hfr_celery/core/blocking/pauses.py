"""The operator's pauses of dispatching."""

from collections.abc import Sequence

from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions


def pause(conditions: Conditions, nodes: Sequence[str] = ()) -> None:
    """Start nothing more, on these nodes or on any. What is under way is followed to its end."""
    for node in nodes:
        reason = f"the operator paused {node}; `hfr resume --node {node}` ends that"
        conditions.set_block(Block(BlockKind.PAUSE, reason, conditions.now, subject=node))
    if not nodes:
        conditions.set_block(Block(BlockKind.PAUSE, "the operator paused it; `hfr resume` ends that", conditions.now))


def resume(conditions: Conditions, nodes: Sequence[str] = ()) -> None:
    """End the pauses and brakes of these nodes, or every block that a person can end."""
    for block in list(conditions.blocks.values()):
        is_chosen = (block.subject if block.kind is BlockKind.PAUSE else block.node) in nodes
        if is_chosen if nodes else not block.kind.stops_requests:
            conditions.lift(block)
