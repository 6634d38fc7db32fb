"""An operator's changes to testbeds. The watcher carries them out."""

from contextlib import suppress

from hfr_celery.core.lifecycle import assigned
from hfr_celery.core.model.host_keys import OfferedKey
from hfr_celery.core.model.lab import SSH_PORT, USUAL_LOCK, Testbed, address_of
from hfr_celery.core.model.machines import Machine, Reservation
from hfr_celery.core.placement.orders import REMOVAL_TIME, Removal
from hfr_celery.errors import HfrError, InputError
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError

_MOST_FILES = 2


def find_testbed(store: Store, name: str) -> tuple[Testbed, Machine]:
    testbeds = {testbed.name: testbed for testbed in store.lab.layout().testbeds}
    if name not in testbeds:
        from hfr_celery.config.validation import nearest

        raise InputError(f"there is no testbed '{name}'" + nearest(name, testbeds))
    machine = testbeds[name].machine
    return testbeds[name], store.lab.machines([machine])[machine]


def removable_reservation(store: Store, name: str) -> Reservation | None:
    testbed, machine = find_testbed(store, name)
    if machine.problem is not None:
        raise HfrError(f"{name} is unreachable: {machine.problem_text}")
    run = store.runs.get(_run_on(store, testbed.machine))
    if run and run.current and not assigned.is_kept_in_doubt(run.current, store.control.conditions().policy):
        holder = "an experiment" if run.spec.is_experiment else f"run {run.number}"
        raise InputError(f"{holder} has {name}; `hfr cancel {run.current.hfr_id}` stops it and releases the machine")
    if testbed.lock != USUAL_LOCK and machine.reservation and len(machine.reservation.files) > _MOST_FILES:
        advice = "correct `lock` in its topology file, or remove the folder by hand"
        raise InputError(f"{testbed.lock} holds too many files for a reservation of {name}; {advice}")
    return machine.reservation


def remove_reservation(store: Store, name: str, reservation: Reservation) -> None:
    """Only if that very reservation is still there."""
    testbed, _ = find_testbed(store, name)
    while number := _run_on(store, testbed.machine):
        transaction, conditions = store.runs.transaction(), store.control.conditions()
        ours = (run for run in transaction.load([number]) if run.current and run.current.hfr_id in reservation.run_file)
        if not any(assigned.abandon(run, conditions.policy, conditions.now) for run in ours):
            raise InputError(f"run {number} has {name} now; `hfr cancel {number}` stops it and releases the machine")
        with suppress(ConflictError):
            transaction.commit()
    store.orders.remove(testbed.machine, Removal(reservation, store.control.now() + REMOVAL_TIME))


def _run_on(store: Store, machine: str) -> int:
    """The number of the run for which HFR keeps the machine reserved, or 0."""
    hfr_id = store.orders.standing().runs.get(machine, "")
    return store.runs.numbers_of([hfr_id]).get(hfr_id, 0)


def refused_key(store: Store, name: str) -> OfferedKey:
    """The key that keeps HFR from a testbed, or from a `host` or `host:port` that a step or a jump goes to."""
    if refused := store.host_keys.refused(name.lower()) or store.host_keys.refused(address_of(name, SSH_PORT)):
        return refused
    testbed, machine = find_testbed(store, name)
    if machine.offered_key:
        return OfferedKey(machine.offered_by or testbed.address, machine.offered_key)
    if refused := store.host_keys.refused(testbed.address):  # the watcher's connection can outlast a change of key
        return refused
    raise InputError(f"{name} has not shown a changed host key")
