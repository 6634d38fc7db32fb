"""How each testbed stands."""

from collections.abc import Mapping

from hfr_celery.core.lifecycle.job_files import is_reserved_by
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.views import TestbedView
from hfr_celery.store.connection import Store


def testbed_views(store: Store) -> list[TestbedView]:
    lab, own_files, holds = store.lab.layout(), store.lab.own_files(), store.orders.all_holds()
    machines, locks = store.lab.machines(lab.on_machine), store.lab.locks(lab.on_machine)
    ended = store.lab.ended_jobs_on(machines)
    numbers = _runs_on(store, machines, locks)
    waiting = sorted(holds.waiting, key=lambda waiting: waiting.due_at)
    views = []
    for testbed in lab.testbeds:
        name = testbed.machine
        machine = machines[name]
        reservation, problem = machine.reservation, machine.problem_text
        holder, github_id = reservation.holder if reservation and problem is None else ("", None)
        if machine.offered_key:
            problem = f"{problem}; if that is right, run `hfr testbed trust {testbed.name}`"
        views.append(
            TestbedView(
                *(testbed.name, testbed.node, name, testbed.host, testbed.port),
                status=machine.status(name in locks),
                since=machine.since if problem else reservation.since if reservation else None,
                holder=holder,
                github_id=github_id,
                run=numbers.get(name),
                pre_reserved_by=locks.get(name),
                is_leftover=name in ended and ended[name][1].dead_since is not None,
                problem=problem,
                problem_kind=machine.problem,
                has_new_key=bool(machine.offered_key),
                hold=holds.placed.get(name),
                waiting_holds=[
                    w.hold for w in waiting if w.machine == name or (not w.machine and w.hold.node == testbed.node)
                ],
                is_held=bool(reservation and own_files.hold in reservation.files),
                retired=testbed.retired,
                lock=testbed.lock if testbed.host else None,
                variables=testbed.variables,
            )
        )
    return views


def _runs_on(store: Store, machines: Mapping[str, Machine], locks: Mapping[str, str]) -> dict[str, int]:
    """By machine, the run of ours that has reserved or pre-reserved it."""
    ids = {name: (m.reservation and m.reservation.github_id) or locks.get(name) for name, m in machines.items()}
    numbers = store.runs.numbers_of([found for found in ids.values() if found])
    by_file = [number for found, number in numbers.items() if isinstance(found, int)]
    runs, on = {run.number: run for run in store.runs.each(by_file)}, {}
    for name, found in ids.items():
        reservation, number = machines[name].reservation, numbers.get(found or "")
        if isinstance(found, int) and reservation and number in runs:
            number = number if is_reserved_by(runs[number], found, reservation.files) else None
        if number:
            on[name] = number
    return on
