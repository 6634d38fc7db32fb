"""What the watcher has to do on a machine to bring it in line with its orders."""

from dataclasses import dataclass

from hfr_celery.core.model.holds import Hold, HoldPhase
from hfr_celery.core.model.machines import Machine, OwnFiles, Reservation
from hfr_celery.core.model.records import Record

REMOVAL_TIME = 10  # seconds; an order that waits longer rests on stale knowledge


class Removal(Record):
    """An order to remove a reservation that HFR did not make."""

    reservation: Reservation  # the very one that was seen
    until: float  # when the order lapses


@dataclass(frozen=True)
class StandingOrders:
    """All orders, by machine."""

    holds: dict[str, Hold]
    runs: dict[str, str]  # the hfr_id of the attempt to reserve it for
    removals: dict[str, Removal]
    in_use: frozenset[str] = frozenset()  # hostless machines that a job has, which no reservation shows
    releasable: frozenset[str] = frozenset()  # those of `runs` whose job may remove the reservation itself


@dataclass(frozen=True)
class Reserve:
    file: str


@dataclass(frozen=True)
class Rewrite:
    """Bring the text in a reservation's file up to date."""

    file: str


@dataclass(frozen=True)
class Remove:
    files: tuple[str, ...]


Command = Reserve | Rewrite | Remove


def due_command(
    name: str, machine: Machine, orders: StandingOrders, own_files: OwnFiles, now: float
) -> Reserve | Remove | None:
    if machine.problem is not None:
        return None
    hold, hfr_id = orders.holds.get(name), orders.runs.get(name)
    if machine.reservation is None:
        if hfr_id:
            is_released = name in orders.releasable and own_files.hfr_id_in(machine.given_up) == hfr_id
            return None if is_released else Reserve(own_files.run(hfr_id))
        is_due = hold and hold.phase is HoldPhase.WANTED and name not in orders.in_use
        return Reserve(own_files.hold) if is_due else None
    files = machine.reservation.files
    if (removal := orders.removals.get(name)) and removal.reservation == machine.reservation and now < removal.until:
        return Remove(files)
    wanted = [file for file in files if hfr_id and own_files.hfr_id_in(file) == hfr_id]
    wanted += [own_files.hold] if hold else []
    unwanted = tuple(file for file in files if own_files.includes(file) and file not in wanted)
    return Remove(unwanted) if unwanted else None
