"""Loads a pool, lets the core schedule it, and commits the claims."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import actions
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.placement import holding, scheduling
from hfr_celery.core.placement.picking import Picker
from hfr_celery.queues import Task
from hfr_celery.service.changes import announce
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.control.candidates import candidates_for
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError, Transaction

_MOST_TRIES = 3
_ARRIVAL_DELAY = 1  # seconds


class _UnstartableError(Exception):
    """The run at the head of a queue is missing, or is not one that can start."""

    def __init__(self, number: int) -> None:
        self.number = number


def machines_changed(context: ServiceContext, machines: Collection[str]) -> None:
    """A job's arrival frees no machine, so its pass makes way for dispatches, and serves the arrivals after it too."""

    def pools_of(names: Iterable[str]) -> set[str]:
        return {lab.pool_of(testbed.node)[0] for name in names for testbed in lab.on_machine.get(name, ())}

    lab, seen = context.store.lab.layout(), context.store.lab.machines(machines)
    urgent = pools_of(name for name, machine in seen.items() if not machine.has_job)
    for pool in urgent:
        context.send(Task.SCHEDULE, node=pool)
    for pool in pools_of(machines) - urgent:
        context.send_after(_ARRIVAL_DELAY, Task.SCHEDULE, node=pool)


def schedule(context: ServiceContext, node: str) -> None:
    """Start every run that fits in the node's pool."""
    pool = context.store.lab.last_layout().pool_of(node)[0]
    with context.next_turn(f"schedule {pool}") as is_needed:
        unstartable: Counter[int] = Counter()
        while is_needed:
            try:
                is_needed = _pass(context, node)
            except _UnstartableError as error:  # it has just left its queue, unless it keeps coming up
                unstartable[error.number] += 1
                if unstartable[error.number] >= _MOST_TRIES:
                    recovery.report_damage(context)
                    return


def has_first_fill(store: Store) -> bool:
    """Whether every machine has been tried, and the runs started on them are sent."""
    if not (store.lab.is_watched() and store.lab.has_layout()) or store.doubts.current():
        return False
    machines = store.lab.machines(store.lab.layout().on_machine).values()
    all_tried = all(machine.was_tried for machine in machines)
    return all_tried and not any(map(actions.is_unsent, store.runs.each(store.runs.active())))


def _pass(context: ServiceContext, node: str) -> bool:
    """Whether another is needed."""
    store = context.store
    nodes = store.lab.last_layout().pool_of(node)
    transaction = store.runs.transaction(nodes)
    conditions = store.control.conditions()
    if conditions.lab.pool_of(node) != nodes:
        return True
    try:
        slots = conditions.slots_of(node)
        if slots is not None:
            _fill_slots(store, transaction, node, slots, conditions)
        elif _fill_machines(store, transaction, nodes, conditions) and store.control.once_per("search", 1):
            context.send(Task.SEARCH)
        changes = transaction.commit()
    except ConflictError:
        return True
    announce(context, changes)
    return sum(change.before.state is State.QUEUED for change in changes) >= scheduling.MOST_STARTS


def _fill_slots(store: Store, transaction: Transaction, node: str, slots: int, conditions: Conditions) -> None:
    free = min(slots - store.runs.under_way(node), scheduling.MOST_STARTS)
    candidates = candidates_for(store, {node: free}, conditions)
    scheduling.fill_slots(
        free, candidates, lambda number: _queued(transaction, number), store.runs.unused_id, conditions.now
    )


def _fill_machines(store: Store, transaction: Transaction, nodes: Sequence[str], conditions: Conditions) -> bool:
    """Returns whether a reservation may be that of a run whose GitHub id is not known yet."""
    lab = conditions.lab
    # In this order, a job that lands meanwhile is counted twice, which is safe, and never missed.
    under_way = [run for run in transaction.load(store.runs.under_way_on(nodes)) if run.current]
    attempts = [run.attempts[-1] for run in under_way]
    stays = store.lab.stays([attempt.github.id for attempt in attempts if attempt.github])
    names = {machine for node in nodes for machine in lab.machines_of(node)}
    names |= {attempt.claim for attempt in attempts if attempt.claim}
    machines, holds, locks = store.lab.machines(names), store.orders.all_holds(), store.lab.locks(names)
    held, lent = holding.kept_machines(holds, lab, locks, conditions.now), holding.lent_machines(holds)
    experience_of, own_files = store.learning.experience, store.lab.own_files()
    pool = scheduling.Pool(lab, nodes, machines, held, locks, under_way, stays, experience_of, own_files, lent)
    pool.given_back = store.learning.given_back_machines()
    capacity = scheduling.settle_claims(pool, conditions)
    free = {node: len(list(islice(capacity.unclaimed(node), scheduling.MOST_STARTS))) for node in nodes}
    candidates = candidates_for(store, free, conditions)
    queued = transaction.load(numbers := [candidate.number for candidate in candidates])
    if len(queued) < len(numbers):
        raise _UnstartableError(min(set(numbers) - {run.number for run in queued}))
    placed = [run for run in queued if run.spec.is_placed]
    picker = Picker(lab, pool.is_usable, placed, store.runs.visits(placed) if placed else ())
    scheduling.start_runs(
        capacity,
        lab,
        candidates,
        lambda number: _queued(transaction, number),
        store.runs.unused_id,
        conditions.now,
        picker,
    )
    scheduling.await_last_runs(pool, capacity, conditions.now)
    first_sent = min(
        (attempt.sent_at for attempt in attempts if attempt.needs_search and attempt.sent_at), default=None
    )
    jobs = (machine.reservation for machine in machines.values() if machine.reservation)
    return first_sent is not None and any(job.github_id and job.since >= first_sent + 0.5 for job in jobs)


def _queued(transaction: Transaction, number: int) -> Run:
    runs = transaction.load([number])
    if not runs or not runs[0].can_start:
        raise _UnstartableError(number)
    return runs[0]
