"""Plays the rest of the campaigns through the scheduler on a simulated clock."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from typing import NamedTuple

from hfr_celery.core.campaigns.gates import GateKey
from hfr_celery.core.model import quiet
from hfr_celery.core.model.holds import Hold, WaitingHold
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.records import Record
from hfr_celery.core.placement.capacity import Candidate, Capacity
from hfr_celery.core.placement.queues import LastStarts, RunQueue, in_turn


class Work(NamedTuple):
    candidate: Candidate
    seconds: float
    queue: RunQueue


class Booking(Record):
    run: int
    node: str
    machine: str | None  # None on a slot
    start: float
    end: float
    follows: int | None = None  # the run on whose end its start depends


class HeldTime(NamedTuple):
    machine: str
    start: float
    end: float  # infinite if the hold lasts until somebody ends it
    hold: Hold


class Played(NamedTuple):
    bookings: list[Booking]  # each after the one that it follows
    held: list[HeldTime]


@dataclass
class Outset:
    """How things stand when the simulation begins."""

    now: float
    lab: Lab
    policy: Policy
    under_way: list[Booking] = field(default_factory=list)
    holds: list[WaitingHold] = field(default_factory=list)  # each takes its machine once it is due and that is free
    out_of_use: set[str] = field(default_factory=set)
    gate_of: dict[int, GateKey] = field(default_factory=dict)  # for the runs that a closed gate waits for
    failed_gates: set[GateKey] = field(default_factory=set)


def play(outset: Outset, queued: Iterable[Work]) -> Played:
    """When and where each run is expected, if gates' runs pass. A run that can never start gets no booking."""
    return _Play(outset, queued).to_the_end()


class _Pool:
    """Nodes that share machines, or one slot node."""

    def __init__(self, outset: Outset, nodes: Sequence[str]) -> None:
        self.queues: dict[RunQueue, deque[Work]] = {}  # those that are open and not empty
        self.slots = outset.policy.slots_of(nodes[0], outset.lab)  # that are free
        self.free: set[str] = set()
        self.wakes_at: float | None = None  # the latest end of a quiet window for which an event was made
        self.holds: list[WaitingHold] = []
        self._windows = outset.policy.quiet_windows
        self.places = {node: {machine: n for n, machine in enumerate(outset.lab.machines_of(node))} for node in nodes}

    def take(self, last_starts: LastStarts, now: float) -> list[tuple[Work, str | None]]:
        """Removes the runs that start now, and gives each with its machine."""
        fitting = {node: sorted(self.free & order.keys(), key=order.__getitem__) for node, order in self.places.items()}
        heads = {
            queue: self._head(queue, count, now)
            for queue in self.queues
            if (count := len(fitting[queue.node]) if self.slots is None else self.slots) > 0
        }
        if not heads:
            return []
        by_number = {work.candidate.number: work for head in heads.values() for work in head}
        candidates = in_turn({queue: [work.candidate for work in head] for queue, head in heads.items()}, last_starts)
        starts: list[tuple[Work, str | None]]
        if self.slots is None:
            starts = [(by_number[found.number], machine) for found, machine in Capacity(fitting).fill(candidates)]
            self.free.difference_update(machine for _, machine in starts)
        else:
            starts = [(by_number[found.number], None) for found in sorted(candidates)[: self.slots]]
            self.slots -= len(starts)
        for work, _ in starts:
            self.queues[work.queue].remove(work)
            if not self.queues[work.queue]:
                del self.queues[work.queue]
        return starts

    def grant_holds(self, now: float) -> Iterator[HeldTime]:
        for waiting in [waiting for waiting in self.holds if waiting.due_at <= now]:
            wanted = [waiting.machine] if waiting.machine else reversed(self.places[waiting.hold.node])
            if machine := next((machine for machine in wanted if machine in self.free), None):
                self.holds.remove(waiting)
                self.free.remove(machine)
                yield HeldTime(machine, now, max(waiting.hold.expected_end(now) or inf, now), waiting.hold)

    def reopens_at(self, now: float) -> float | None:
        """When the end of a quiet window next lets a queued run start."""
        starts = (
            quiet.earliest_start(windows, min(work.seconds for work in islice(works, quiet.LOOK_AHEAD)), now)
            for queue, works in self.queues.items()
            if (windows := self._windows.get(queue.node))
        )
        return min((start for start in starts if start and start > now), default=None)

    def _head(self, queue: RunQueue, count: int, now: float) -> list[Work]:
        if not (windows := self._windows.get(queue.node)):
            return list(islice(self.queues[queue], count))
        window, near = quiet.next_window(windows, now), islice(self.queues[queue], max(count, quiet.LOOK_AHEAD))
        return list(islice((work for work in near if quiet.fits(work.seconds, window, now)), count))


class _Event(NamedTuple):
    at: float
    node: str
    frees: str  # a machine, if any
    run: int = 0  # that ends
    only_wakes: bool = False  # a quiet window ends


class _Play:
    def __init__(self, outset: Outset, queued: Iterable[Work]) -> None:
        self._outset, self._bookings = outset, list(outset.under_way)
        self._gated: dict[RunQueue, deque[Work]] = defaultdict(deque)  # behind a gate
        for work in sorted(queued):
            self._gated[work.queue].append(work)
        self._awaited = Counter([*outset.gate_of.values(), *outset.failed_gates])
        self._last_starts: dict[tuple[str, str], float] = {}
        self._pools: dict[str, _Pool] = {}
        self._events: list[_Event] = []
        self._held_times: list[HeldTime] = []
        self._last_runs: dict[str | _Pool, int] = {}  # the latest to end on each machine, and in each pool of slots
        self._gates_opened: dict[RunQueue, _Event] = {}
        nodes = {*(queue.node for queue in self._gated), *(booking.node for booking in outset.under_way)}
        for node in sorted(nodes.union(outset.lab.nodes if outset.holds else ())):
            if node not in self._pools:
                self._add_pool(outset.lab.pool_of(node))
        heapq.heapify(self._events)

    def to_the_end(self) -> Played:
        now, changed = self._outset.now, self._open_queues()
        while True:
            while self._events and self._events[0].at <= now:
                changed |= self._happen(heapq.heappop(self._events))
            for pool in changed:
                self._grant_holds(pool, now)
                while starts := pool.take(self._last_starts, now):
                    for work, machine in starts:
                        self._book(work, machine, now)
                if (pool.free or pool.slots) and (at := pool.reopens_at(now)) and at != pool.wakes_at:
                    pool.wakes_at = at
                    heapq.heappush(self._events, _Event(at, next(iter(pool.places)), "", only_wakes=True))
            if not self._events:
                return Played(self._bookings, self._held_times)
            now, changed = self._events[0].at, set()

    def _add_pool(self, nodes: Sequence[str]) -> None:
        outset, pool = self._outset, _Pool(self._outset, nodes)
        self._pools.update(dict.fromkeys(nodes, pool))
        usable = {machine for order in pool.places.values() for machine in order} - outset.out_of_use
        free_at = dict.fromkeys(usable, outset.now)
        for waiting in sorted(outset.holds, key=lambda waiting: waiting.due_at):
            if waiting.machine in usable if waiting.machine else waiting.hold.node in nodes:
                pool.holds.append(waiting)
                self._events.append(_Event(waiting.due_at, nodes[0], ""))
        for booking in (booking for booking in outset.under_way if booking.node in nodes):
            self._events.append(_Event(booking.end, booking.node, "", booking.run))
            if booking.machine:
                self._last_runs[booking.machine] = booking.run
            if pool.slots is not None:
                pool.slots -= 1
        for booking in outset.under_way:
            if booking.machine in free_at:
                free_at[booking.machine] = max(free_at[booking.machine], booking.end)
        self._events += (_Event(at, nodes[0], machine) for machine, at in free_at.items())

    def _grant_holds(self, pool: _Pool, now: float) -> None:
        for held in pool.grant_holds(now) if pool.holds else ():
            self._held_times.append(held)
            if held.end < inf:
                heapq.heappush(self._events, _Event(held.end, next(iter(pool.places)), held.machine))

    def _happen(self, event: _Event) -> set[_Pool]:
        """Returns the pools in which something may start."""
        pool = self._pools[event.node]
        if pool.slots is not None and not event.only_wakes:
            pool.slots += 1
            self._last_runs[pool] = event.run
        elif event.frees:
            pool.free.add(event.frees)
        if gate := self._outset.gate_of.get(event.run):
            self._awaited[gate] -= 1
            if not self._awaited[gate]:
                return {pool, *self._open_queues(event)}
        return {pool}

    def _open_queues(self, cause: _Event | None = None) -> set[_Pool]:
        opened = [q for q in self._gated if not any(self._awaited[q.campaign, gate_id] for gate_id in q.needs)]
        for queue in opened:
            self._pools[queue.node].queues[queue] = self._gated.pop(queue)
            if cause:
                self._gates_opened[queue] = cause
        return {self._pools[queue.node] for queue in opened}

    def _book(self, work: Work, machine: str | None, now: float) -> None:
        number, node = work.candidate.number, work.candidate.node
        gate = self._gates_opened.get(work.queue)
        follows = gate.run if gate and gate.at == now else self._last_runs.get(machine or self._pools[node])
        self._bookings.append(Booking(number, node, machine, now, now + work.seconds, follows))
        if machine:
            self._last_runs[machine] = number
        self._last_starts[work.queue.campaign, node] = len(self._bookings)
        heapq.heappush(self._events, _Event(now + work.seconds, node, machine or "", number))
