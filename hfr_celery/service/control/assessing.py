"""Loads what the core needs to assess ended attempts, and commits the re-runs, holds and brakes that it decides on."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from hfr_celery.core.blocking.streaks import machine_scope
from hfr_celery.core.forecast.usual_time import Experience
from hfr_celery.core.lifecycle import assessment
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from hfr_celery.queues import Task
from hfr_celery.service.changes import announce, log_blocks
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control.candidates import waiting_runs
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError

log = logging.getLogger(__name__)

_AT_ONCE = 300  # runs in one transaction


def assess(context: ServiceContext) -> None:
    with context.next_turn("assess") as is_needed:
        if not is_needed:
            return
        numbers = context.store.learning.unassessed()
        for first in range(0, len(numbers) or 1, _AT_ONCE):  # brakes need tending even if no run has ended
            while not _try_to_assess(context, numbers[first : first + _AT_ONCE]):
                pass


def pardon(store: Store, machine: str) -> None:
    """A person has released the machine, so it starts afresh."""
    while True:
        transaction = store.runs.transaction()
        store.learning.streaks(transaction).pop(machine_scope(machine), None)
        with suppress(ConflictError):
            transaction.commit()
            return


def _try_to_assess(context: ServiceContext, numbers: Sequence[int]) -> bool:
    situation = StoredSituation(context.store)
    conditions = situation.conditions
    look_again_at = assessment.assess(situation, situation.transaction.load(numbers))
    try:
        changes = situation.transaction.commit(conditions)
    except ConflictError:
        return False
    place_holds(context, situation)  # before the runs that they spoiled can start again
    log_blocks(conditions)
    announce(context, changes)
    if conditions.changed_scopes or situation.changed_holds:
        context.send(Task.TICK, extra=True)
    if look_again_at:
        context.send_after(look_again_at - conditions.now, Task.ASSESS)
    return True


def place_holds(context: ServiceContext, situation: "StoredSituation") -> None:
    for machine, hold in situation.changed_holds.items():
        if hold:
            log.warning("holding %s: %s", situation.conditions.lab.testbed_name(machine), hold.reason)
            context.store.orders.hold(machine, hold)
        else:
            context.store.orders.end_automatic_holds([machine])


class StoredSituation:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.transaction = store.runs.transaction()
        self.streaks = store.learning.streaks(self.transaction)
        self.conditions = store.control.conditions()
        self.changed_holds: dict[str, Hold | None] = {}
        self._machines: dict[str, Mapping[str, Machine]] = {}

    def run(self, number: int) -> Run | None:
        return next(iter(self.transaction.load([number])), None)

    def doubtful(self, node: str, shorter_than: float) -> list[Run]:
        return self.transaction.load(self._store.learning.doubtful(node, shorter_than))

    def under_way(self) -> Sequence[Run]:
        return self._under_way

    def waiting(self) -> Sequence[Run]:
        return self._waiting

    def experience(self, spec: Spec) -> Experience:
        return self._store.learning.experience(spec)

    def machines(self, node: str) -> Mapping[str, Machine]:
        if node not in self._machines:
            self._machines[node] = self._store.lab.machines(self.conditions.lab.machines_of(node))
        return self._machines[node]

    def hold_on(self, machine: str) -> Hold | None:
        return self.changed_holds.get(machine, self._holds.get(machine))

    def set_hold(self, machine: str, hold: Hold | None) -> None:
        self.changed_holds[machine] = hold

    @cached_property
    def _under_way(self) -> list[Run]:
        return [run for run in self._store.runs.each(self._store.runs.active()) if run.current]

    @cached_property
    def _waiting(self) -> list[Run]:
        return waiting_runs(self._store, self.conditions)

    @cached_property
    def _holds(self) -> dict[str, Hold]:
        return self._store.orders.holds()
