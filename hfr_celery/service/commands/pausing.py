"""An operator's pauses of dispatching, and what a resume came to."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from hfr_celery.core.blocking import pauses
from hfr_celery.core.blocking.blocks import Block, BlockKind
from hfr_celery.core.model.campaigns import PAUSED
from hfr_celery.core.phrases import counted
from hfr_celery.core.selection import Selection
from hfr_celery.errors import InputError
from hfr_celery.queues import Task
from hfr_celery.service.changes import update_blocks
from hfr_celery.service.commands import operating
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery


class Resumption(Struct):
    ended: list[str]  # the scopes of the blocks that it lifted
    runs: list[int]  # those that it resumed
    remaining: list[str]  # the scopes of the blocks that still hold
    summary: str


def pause(context: ServiceContext, nodes: Sequence[str] = ()) -> None:
    _check_nodes(context, nodes)
    update_blocks(context, partial(pauses.pause, nodes=nodes))
    recovery.back_up_change(context)


def resume(context: ServiceContext, nodes: Sequence[str] = (), scope: str | None = None) -> Resumption:
    """End the one pause of that scope; or those of these nodes and their runs; or every one that a person can end."""
    _check_nodes(context, nodes)
    ended = update_blocks(context, partial(pauses.resume, nodes=nodes, scope=scope))
    runs = []
    if scope in (None, pauses.RUNS_SCOPE) and context.store.runs.tally().overall[PAUSED]:
        paused = [run.number for run in operating.select(context, Selection(nodes=nodes)) if run.paused]
        runs = operating.set_paused(context, paused, paused=False)
    recovery.back_up_change(context)
    context.send(Task.TICK, extra=True)
    done = [*map(_name, ended), *([counted(len(runs), "run")] if runs else [])]
    said = f"Resumed {', '.join(done)}." if done else "There was no such pause to end."
    remaining = [block.scope for block in _holding(context)]
    return Resumption([block.scope for block in ended], runs, remaining, f"{said}{still_paused(context)}")


def still_paused(context: ServiceContext) -> str:
    """A sentence to put after another, or nothing."""
    names = list(map(_name, _holding(context)))
    if paused := context.store.runs.tally().overall[PAUSED]:
        names.append(counted(paused, "run"))
    return f" Still paused: {', '.join(names)}." if names else ""


def _holding(context: ServiceContext) -> list[Block]:
    conditions = context.store.control.conditions()
    return [block for _, block in sorted(conditions.blocks.items()) if block.holds(conditions.now)]


def _name(block: Block) -> str:
    if block.kind is not BlockKind.PAUSE:
        return f"dispatch{f' on {block.node}' if block.node else ''} (HFR's own pause: {block.kind})"
    spared = f" but {' and '.join(block.spared)}" if block.spared else ""
    return f"dispatch on {block.subject or f'all nodes{spared}'}"


def _check_nodes(context: ServiceContext, nodes: Sequence[str]) -> None:
    if "" in nodes:
        raise InputError("runs without a node have no pause of their own; choose them by number or with --name")
    operating.check_nodes(context.store, nodes)
