"""Notices that a running experiment no longer has its machine."""

from hfr_celery.core.model.machines import Machine

# A reboot empties the reservation's folder, and an experiment may well reboot its machine. So a machine that comes
# back into sight with no reservation gets this many seconds for the watcher to make it again.
_TIME_TO_RESERVE_AGAIN = 30


def watched_from(machine: Machine, due_at: float) -> float:
    """The `began_at` for `how_lost`, from a look at the machine just before the first step.

    The scheduler reads the time before it reads the machines, so a stage can be due before its reservation is seen.
    """
    return max(due_at, machine.reservation.since) if machine.reservation else due_at


def how_lost(machine: Machine, own_file: str, began_at: float, now: float) -> str | None:
    """What became of the reservation `own_file`, in words; None if it is in place, or if nobody can tell."""
    if machine.problem is not None:
        return None
    reservation = machine.reservation
    if reservation and reservation.files and own_file not in reservation.files:
        return f"was taken over by {', '.join(reservation.files)}"
    must_stand_since = machine.since + _TIME_TO_RESERVE_AGAIN if machine.since > began_at else began_at
    if reservation and own_file in reservation.files:
        # The watcher reserves a free machine again at once, which keeps others off it until the steps have stopped.
        is_new = reservation.files == (own_file,) and reservation.since > must_stand_since
        return "was removed" if is_new else None
    return "was removed" if now > must_stand_since else None
