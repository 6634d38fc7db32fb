"""Plays the rest of a campaign through the scheduler on a simulated clock."""

import heapq
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.records import Record
from hfr_celery.core.placement.capacity import Candidate, Capacity


class Work(NamedTuple):
    candidate: Candidate
    seconds: float


class Booking(Record):
    run: int
    node: str
    machine: str | None  # None on a slot
    start: float
    end: float


@dataclass
class Outset:
    """How things stand when the simulation begins."""

    now: float
    lab: Lab
    policy: Policy
    under_way: list[Booking] = field(default_factory=list)
    free_at: dict[str, float] = field(default_factory=dict)  # machines that others hold until then
    out_of_use: set[str] = field(default_factory=set)


def play(outset: Outset, queued: Iterable[Work]) -> list[Booking]:
    """When and where each run is expected. A run that nothing can serve gets no booking."""
    queues: dict[str, deque[Work]] = defaultdict(deque)
    for work in sorted(queued):
        queues[work.candidate.node].append(work)
    bookings = list(outset.under_way)
    for pool in {outset.lab.pool_of(node) for node in queues}:
        if (slots := outset.policy.slots_of(pool[0], outset.lab)) is not None:
            bookings += _play_slots(outset, pool[0], slots, queues[pool[0]])
        else:
            bookings += _play_pool(outset, {node: queues[node] for node in pool})
    return bookings


def _play_slots(outset: Outset, node: str, slots: int, queue: Collection[Work]) -> list[Booking]:
    busy = sorted(booking.end for booking in outset.under_way if booking.node == node)[-slots:]
    free_at = [outset.now] * min(slots - len(busy), len(queue)) + busy
    bookings = []
    for work in queue:
        start = heapq.heapreplace(free_at, free_at[0] + work.seconds)
        bookings.append(Booking(work.candidate.number, node, None, start, start + work.seconds))
    return bookings


def _play_pool(outset: Outset, queues: Mapping[str, deque[Work]]) -> list[Booking]:
    places = {node: {machine: n for n, machine in enumerate(outset.lab.machines_of(node))} for node in queues}
    free_at = {machine: outset.now for order in places.values() for machine in order} | outset.free_at
    for booking in outset.under_way:
        if booking.machine:
            free_at[booking.machine] = max(free_at.get(booking.machine, 0), booking.end)
    usable = {machine for order in places.values() for machine in order} - outset.out_of_use
    releases = sorted((free_at[machine], machine) for machine in usable)
    free: set[str] = set()
    bookings: list[Booking] = []
    while releases:
        now, machine = heapq.heappop(releases)
        free.add(machine)
        if releases and releases[0][0] == now:
            continue
        while starts := _starts(free, places, queues):
            for candidate, machine in starts:
                end = now + queues[candidate.node].popleft().seconds
                bookings.append(Booking(candidate.number, candidate.node, machine, now, end))
                free.remove(machine)
                heapq.heappush(releases, (end, machine))
    return bookings


def _starts(
    free: set[str], places: Mapping[str, Mapping[str, int]], queues: Mapping[str, Sequence[Work]]
) -> list[tuple[Candidate, str]]:
    fitting = {
        node: sorted(free & order.keys(), key=order.__getitem__) for node, order in places.items() if queues[node]
    }
    heads = [queues[node][n].candidate for node in fitting for n in range(min(len(fitting[node]), len(queues[node])))]
    return list(Capacity(fitting).fill(heads)) if heads else []
