"""The life of a hold: it waits for a machine, is granted, may be lent to its borrower, and ends."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from hfr_celery.core.model.holds import Hold, HoldPhase, Holds, WaitingHold
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.placement import health_checks

_REMOVAL_MOMENT = 1  # seconds for which an empty directory may be the middle of `rm -r`


def lending_time(policy: Policy) -> float:
    """How long a borrower gets to take the machine: by default ten minutes, which covers a job's start and retry."""
    return 2 * policy.settle_time


def advance(
    holds: Holds,
    lab: Lab,
    machines: Mapping[str, Machine],
    locked: Collection[str],
    hold_file: str,
    policy: Policy,
    now: float,
) -> None:
    """Brings the holds in line with what is seen on the machines. One that `machines` lacks is left as it is."""
    for name, hold in list(holds.placed.items()):
        machine = machines.get(name)
        if hold.until is not None and hold.until <= now:
            if not (successor := health_checks.after_expiry(hold, name, lab, policy, now)):
                del holds.placed[name]
                continue
            hold = holds.placed[name] = successor
        if machine and machine.reservation and hold_file in machine.reservation.files:
            holds.placed[name] = _in_place(hold, machine, now) if machine.problem is None else hold
        elif machine and hold.node and hold.granted_at is None and not machine.is_free:
            holds.waiting.append(WaitingHold(holds.placed.pop(name)))  # somebody was quicker; another may do
        elif machine and machine.problem is None:
            holds.placed[name] = _without_reservation(hold, machine, lending_time(policy), now)
    for waiting in _due(holds, now):
        free = (
            name
            for name in reversed(lab.machines_of(waiting.hold.node))  # jobs take the first, so the last is least missed
            if name in machines and machines[name].is_free and name not in locked and name not in holds.placed
        )
        if (name := waiting.machine or next(free, "")) and (name not in holds.placed or holds.placed[name].gives_way):
            holds.waiting.remove(waiting)
            holds.placed[name] = waiting.hold


def awaited_machines(holds: Holds, lab: Lab, now: float) -> set[str]:
    """The machines of which a waiting hold would take one now."""
    return {
        name
        for waiting in _due(holds, now)
        for name in ([waiting.machine] if waiting.machine else lab.machines_of(waiting.hold.node))
    }


def kept_machines(holds: Holds, lab: Lab, locked: Collection[str], now: float) -> set[str]:
    """The machines that get no run."""
    return holds.placed.keys() | {name for name in awaited_machines(holds, lab, now) if name not in locked}


def lent_machines(holds: Holds) -> set[str]:
    """The machines that stand free for their borrowers."""
    return {name for name, hold in holds.placed.items() if hold.phase is HoldPhase.LENT}


def _due(holds: Holds, now: float) -> list[WaitingHold]:
    due = (waiting for waiting in holds.waiting if (waiting.hold.start or now) <= now)
    return sorted(due, key=lambda waiting: waiting.due_at)


def _in_place(hold: Hold, machine: Machine, now: float) -> Hold:
    if hold.granted_at is None:
        hold = replace(hold, granted_at=now, until=hold.expected_end(now))
    return replace(hold, phase=HoldPhase.IN_PLACE, in_sight_since=machine.since, lent_at=None)


def _without_reservation(hold: Hold, machine: Machine, lending_time: float, now: float) -> Hold:
    other = machine.reservation
    if hold.phase is HoldPhase.IN_PLACE:
        went_unseen = hold.in_sight_since != machine.since  # as in a reboot
        if went_unseen or not hold.is_persons:
            return replace(hold, phase=HoldPhase.WANTED)
        hold = replace(hold, phase=HoldPhase.LENT, lent_at=now)
    if hold.phase is HoldPhase.LENT and other and (other.files or now - other.since >= _REMOVAL_MOMENT):
        return replace(hold, phase=HoldPhase.BORROWED)
    is_unused = hold.phase is HoldPhase.LENT and now - (hold.lent_at or 0) >= lending_time
    if is_unused or (hold.phase is HoldPhase.BORROWED and not other):
        return replace(hold, phase=HoldPhase.WANTED, lent_at=None)
    return hold
