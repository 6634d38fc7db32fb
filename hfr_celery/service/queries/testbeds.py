"""How each testbed stands."""

from collections.abc import Iterable, Mapping, Sequence

from hfr_celery.core.lifecycle.job_files import is_reserved_by
from hfr_celery.core.model.machines import Machine, OwnFiles, Reservation
from hfr_celery.core.model.views import TestbedView
from hfr_celery.core.placement.health_checks import checks_of
from hfr_celery.store.connection import Store


def testbed_views(store: Store) -> list[TestbedView]:
    lab, own_files, holds = store.lab.layout(), store.lab.own_files(), store.orders.all_holds()
    machines, locks = store.lab.machines(lab.on_machine), store.lab.locks(lab.on_machine)
    ended = store.lab.ended_jobs_on(machines)
    numbers = _runs_on(store, machines, locks)
    waiting = sorted(holds.waiting, key=lambda waiting: waiting.due_at)
    conditions, views = store.control.conditions(), []
    check_results = store.health_checks.results() if conditions.policy.health_checks else {}
    for testbed in lab.testbeds:
        name = testbed.machine
        machine = machines[name]
        reservation, problem = machine.reservation, machine.problem_text
        holder, github_id = reservation.holder if reservation and problem is None else ("", None)
        if machine.offered_key:
            problem = f"{problem}; if that is right, run `hfr testbed trust {testbed.name}`"
        gap_until = conditions.policy.gaps.ends_at(machine.stretch)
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
                gap_until=gap_until if machine.is_free and testbed.host and gap_until > conditions.now else None,
                retired=testbed.retired,
                has_health_check=bool(checks_of(name, lab, conditions.policy)),
                last_check=check_results.get(name),
                lock=testbed.lock if testbed.host else None,
                variables=testbed.variables,
            )
        )
    return views


def one_per_machine(testbeds: Sequence[TestbedView]) -> Iterable[TestbedView]:
    """The first of each machine's testbeds, which all stand alike."""
    return {testbed.machine: testbed for testbed in reversed(testbeds)}.values()


def _runs_on(store: Store, machines: Mapping[str, Machine], locks: Mapping[str, str]) -> dict[str, int]:
    """By machine, the run of ours that has reserved or pre-reserved it."""
    own_files = store.lab.own_files()
    ids = {
        name: _holders_id(m.reservation, own_files) if m.reservation else locks.get(name)
        for name, m in machines.items()
    }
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


def _holders_id(reservation: Reservation, own_files: OwnFiles) -> int | str | None:
    """The id of the run that has made the reservation. A run that has only a lock on the machine is not its holder."""
    return next(filter(None, map(own_files.hfr_id_in, reservation.files)), reservation.github_id)
