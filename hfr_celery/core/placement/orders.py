"""What the watcher has to do on a machine to bring it in line with its orders."""

from dataclasses import dataclass
from typing import NamedTuple

from hfr_celery.core.model.machines import Hold, Machine, OwnFiles, Reservation
from hfr_celery.core.model.records import Record

REMOVAL_TIME = 10  # seconds; an order that waits longer rests on stale knowledge


class Removal(Record):
    reservation: Reservation  # the very one that was seen
    until: float


@dataclass(frozen=True)
class StandingOrders:
    """All orders, by machine."""

    holds: dict[str, Hold]
    experiments: dict[str, str]
    removals: dict[str, Removal]
    host_keys: dict[str, str]


class Reserve(NamedTuple):
    file: str


class Remove(NamedTuple):
    files: tuple[str, ...]


def due_command(
    name: str, machine: Machine, orders: StandingOrders, own_files: OwnFiles, now: float
) -> Reserve | Remove | None:
    if machine.problem is not None:
        return None
    wanted = [own_files.hold] if name in orders.holds else []
    wanted += [own_files.experiment(orders.experiments[name])] if name in orders.experiments else []
    if machine.reservation is None:
        return Reserve(wanted[0]) if wanted else None
    files = machine.reservation.files
    if (removal := orders.removals.get(name)) and removal.reservation == machine.reservation and now < removal.until:
        return Remove(files)
    unwanted = tuple(file for file in files if own_files.includes(file) and file not in wanted)
    return Remove(unwanted) if unwanted else None
