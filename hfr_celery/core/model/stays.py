"""A job's stays on machines, as the watcher saw them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.records import Record

_KEPT = 10  # a job that keeps giving a machine back makes a stay every few minutes, for up to a day


class Stay(Record):
    """The time for which a job had a machine reserved. It is remembered in case the job turns out to be ours."""

    machine: str
    since: float
    until: float | None = None
    start_seen: bool = True  # False: it began while the machine was out of sight, at some time before `since`
    end_seen: bool = True  # False: likewise, it ended at some time before `until`
    files: tuple[str, ...] = ()  # in the reservation directory

    @property
    def seconds(self) -> float | None:
        """None unless it was seen from its start to its end."""
        return self.until - self.since if self.until is not None and self.start_seen and self.end_seen else None


def changed_stays(name: str, before: Machine | None, after: Machine, now: float) -> Iterator[tuple[int, Stay]]:
    """The stays that ended or began with this look at a machine, each with its job's GitHub id."""
    old, new = before.reservation if before else None, after.reservation
    if old and new and old.holder == new.holder:
        return
    was_in_sight = before is not None and before.problem is None
    if old and old.github_id is not None:
        yield old.github_id, Stay(name, old.since, now, start_seen=False, end_seen=was_in_sight, files=old.files)
    if new and new.github_id is not None:
        yield new.github_id, Stay(name, now, start_seen=was_in_sight, files=new.files)


def merged(stays: Sequence[Stay], change: Stay) -> list[Stay]:
    """A job's stays after a change, with the one that tells where it is, or was last, at the end."""
    begun = next((stay for stay in stays if stay.machine == change.machine and stay.until is None), None)
    if begun:
        change = replace(change, since=begun.since, start_seen=begun.start_seen)
    others = [stay for stay in stays if stay is not begun and stay != change]
    return sorted([*others, change], key=lambda stay: (stay.until is None, stay.until or stay.since))[-_KEPT:]


def is_newer(stays: Sequence[Stay], known: Sequence[Stay]) -> bool:
    """Two workers may bring a job's stays in either order."""
    return list(stays) != list(known) and _latest_change(stays) >= _latest_change(known) and bool(stays)


def _latest_change(stays: Sequence[Stay]) -> float:
    return max((stay.until or stay.since for stay in stays), default=0.0)
