"""An operator's changes to runs: choosing them, and applying an operation to all that were chosen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hfr_celery.core.blocking import pauses
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import operations
from hfr_celery.core.model.campaigns import PAUSED
from hfr_celery.core.model.runs import Run
from hfr_celery.core.selection import Selection
from hfr_celery.errors import InputError
from hfr_celery.queues import Task
from hfr_celery.service.changes import announce, update_blocks
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError

_CHUNK = 200


def find_run(store: Store, reference: str) -> Run:
    """A name serves too, if only one run has it."""
    text = reference.strip().removeprefix("#")
    if text.isascii() and text.isdigit() and len(text) < 20:
        # An hfr_id may start with zeros, and must never be taken for the number that it spells.
        number = store.runs.numbers_of([text]).get(text) or (int(text) if len(text) < 10 else 0)
        found = list(store.runs.each([number]))
    else:
        found = [run for run in store.runs.all() if run.name == reference]
    if len(found) > 1:
        numbers = ", ".join(str(run.number) for run in found[:10])
        raise InputError(f"{len(found)} runs are named '{reference}' ({numbers}); give a number, or use --name")
    if not found:
        raise InputError(f"there is no run '{reference}' in the campaign; `hfr runs` lists them")
    return found[0]


def select(store: Store, selection: Selection) -> Iterator[Run]:
    selection = checked(store, selection)
    named = {run.number: run for run in (find_run(store, reference) for reference in selection.runs)}
    return filter(selection.matches, named.values() if named else store.runs.all())


def checked(store: Store, selection: Selection) -> Selection:
    """Refuses unknown nodes, and adds the other names of the chosen testbeds' machines."""
    check_nodes(store, selection.nodes)
    if not selection.testbeds:
        return selection
    lab = store.lab.layout()
    machines = {testbed.machine for testbed in lab.testbeds if testbed.name in selection.testbeds}
    sharing = [testbed.name for machine in machines for testbed in lab.on_machine[machine]]
    return replace(selection, testbeds=[*selection.testbeds, *sharing])


def check_nodes(store: Store, nodes: Sequence[str]) -> None:
    known = {*store.runs.tally().by_node, *store.lab.layout().nodes, *store.control.conditions().policy.slots}
    for node in nodes:
        if node not in known:
            raise InputError(f"there is no node '{node}'; the nodes are {', '.join(sorted(filter(None, known)))}")


def cancel(context: ServiceContext, numbers: Sequence[int], *, rerun: bool = False) -> list[int]:
    # Queued runs first, or one of them would get the machine that an active one frees.
    active = set(context.store.runs.active())
    return _apply(context, sorted(numbers, key=active.__contains__), partial(operations.cancel, rerun=rerun))


def retry(context: ServiceContext, numbers: Sequence[int]) -> list[int]:
    return _apply(context, numbers, operations.retry)


def set_prio(context: ServiceContext, numbers: Sequence[int], prio: int) -> list[int]:
    if not 1 <= prio <= 9:
        raise InputError("a priority is 1 (first) to 9")
    return _apply(context, numbers, partial(operations.set_prio, prio=prio))


def set_paused(context: ServiceContext, numbers: Sequence[int], *, paused: bool) -> list[int]:
    return _apply(context, numbers, partial(operations.set_paused, paused=paused))


def pause(context: ServiceContext, nodes: Sequence[str] = ()) -> None:
    check_nodes(context.store, nodes)
    update_blocks(context, partial(pauses.pause, nodes=nodes))


def resume(context: ServiceContext, nodes: Sequence[str] = ()) -> None:
    """End the pauses of these nodes and of their runs, or every pause that a person can end."""
    store = context.store
    check_nodes(store, nodes)
    update_blocks(context, partial(pauses.resume, nodes=nodes))
    if store.runs.tally().overall[PAUSED]:
        set_paused(context, [run.number for run in select(store, Selection(nodes=nodes)) if run.paused], paused=False)
    context.send(Task.TICK, extra=True)


def _apply(context: ServiceContext, numbers: Sequence[int], operation: Callable[[Run, Conditions], bool]) -> list[int]:
    """Returns the runs to which it applied."""
    applied, start = [], 0
    while start < len(numbers):
        transaction, conditions = context.store.runs.transaction(), context.store.control.conditions()
        done = [run.number for run in transaction.load(numbers[start : start + _CHUNK]) if operation(run, conditions)]
        try:
            changes = transaction.commit()
        except ConflictError:
            continue
        # A task for each of many thousand queued runs would hold up the hand-overs behind them.
        announce(context, (change for change in changes if len(numbers) <= _CHUNK or change.before.is_active))
        applied += done
        start += _CHUNK
    if applied:
        context.send(Task.TICK, extra=True)
    return applied
