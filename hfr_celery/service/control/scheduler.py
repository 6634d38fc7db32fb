"""Loads a pool, lets the core schedule it, and commits the claims."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import actions
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.placement import holding, scheduling
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.queues import Task
from hfr_celery.service.changes import announce
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError, Transaction


def machines_changed(context: ServiceContext, machines: Collection[str]) -> None:
    lab = context.store.lab.layout()
    for pool in {lab.pool_of(testbed.node) for machine in machines for testbed in lab.on_machine.get(machine, ())}:
        context.send(Task.SCHEDULE, node=pool[0])


def schedule(context: ServiceContext, node: str) -> None:
    """Start every run that fits in the node's pool."""
    pool = context.store.lab.layout().pool_of(node)[0]
    with context.next_turn(f"schedule {pool}") as is_needed:
        while is_needed and _pass(context, node):
            pass


def has_first_fill(store: Store) -> bool:
    """Whether every machine has been tried, and the runs started on them are sent."""
    if not (store.lab.is_watched() and store.lab.has_layout()):
        return False
    machines = store.lab.machines(store.lab.layout().on_machine).values()
    all_tried = all(machine.was_tried for machine in machines)
    return all_tried and not any(map(actions.is_unsent, store.runs.each(store.runs.active())))


def _pass(context: ServiceContext, node: str) -> bool:
    """Whether another is needed."""
    store = context.store
    lab = store.lab.layout()
    nodes = lab.pool_of(node)
    transaction = store.runs.transaction(nodes)
    conditions = store.control.conditions()
    try:
        slots = conditions.slots_of(node)
        if slots is not None:
            _fill_slots(store, transaction, node, slots, conditions)
        elif _fill_machines(store, transaction, lab, nodes, conditions) and store.control.once_per("search", 1):
            context.send(Task.SEARCH)
        changes = transaction.commit()
    except ConflictError:
        return True
    announce(context, changes)
    return sum(change.before.state is State.QUEUED for change in changes) >= scheduling.MOST_STARTS


def _fill_slots(store: Store, transaction: Transaction, node: str, slots: int, conditions: Conditions) -> None:
    free = min(slots - store.runs.under_way(node), scheduling.MOST_STARTS)
    candidates = _candidates(store, {node: free}, conditions)
    scheduling.fill_slots(
        free, candidates, lambda number: _queued(transaction, number), store.runs.unused_id, conditions.now
    )


def _fill_machines(
    store: Store, transaction: Transaction, lab: Lab, nodes: Sequence[str], conditions: Conditions
) -> bool:
    """Returns whether a reservation may be that of a run whose GitHub id is not known yet."""
    # In this order, a job that lands meanwhile is counted twice, which is safe, and never missed.
    started = [run for run in transaction.load(store.runs.started(nodes)) if run.state is State.STARTED]
    attempts = [run.attempts[-1] for run in started]
    sightings = store.lab.sightings([attempt.github.id for attempt in attempts if attempt.github])
    names = {machine for node in nodes for machine in lab.machines_of(node)}
    names |= {attempt.claim for attempt in attempts if attempt.claim}
    machines, holds, locks = store.lab.machines(names), store.orders.all_holds(), store.lab.locks(names)
    held, lent = holding.kept_machines(holds, lab, locks, conditions.now), holding.lent_machines(holds)
    pool = scheduling.Pool(lab, nodes, machines, held, locks, started, sightings, store.lab.own_files(), lent)
    capacity = scheduling.settle_claims(pool, conditions.now)
    free = {node: len(list(islice(capacity.unclaimed(node), scheduling.MOST_STARTS))) for node in nodes}
    candidates = _candidates(store, free, conditions)
    scheduling.start_runs(
        capacity, lab, candidates, lambda number: _queued(transaction, number), store.runs.unused_id, conditions.now
    )
    first_sent = min(
        (attempt.sent_at for attempt in attempts if attempt.needs_search and attempt.sent_at), default=None
    )
    jobs = (machine.reservation for machine in machines.values() if machine.reservation)
    return first_sent is not None and any(job.github_id and job.since >= first_sent + 0.5 for job in jobs)


def _candidates(store: Store, free: Mapping[str, int], conditions: Conditions) -> list[Candidate]:
    if not any(count > 0 for count in free.values()):
        return []
    queues = (queue for queue in store.runs.open_queues() if free.get(queue.node, 0) > 0)
    return store.runs.heads(
        {queue: free[queue.node] for queue in queues if not conditions.start_block(queue.node, queue.workflow_ref)}
    )


def _queued(transaction: Transaction, number: int) -> Run:
    runs = transaction.load([number])
    if not runs or not runs[0].can_start:
        raise ConflictError
    return runs[0]
