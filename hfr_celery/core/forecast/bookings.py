"""Plays the rest of the campaigns through the scheduler on a simulated clock."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from hfr_celery.core.campaigns.gates import GateKey
from hfr_celery.core.forecast.pools import HeldTime, PlayedPool, Work
from hfr_celery.core.model.gaps import BusySpell
from hfr_celery.core.model.holds import WaitingHold
from hfr_celery.core.model.lab import Lab, is_hostless
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.records import Record
from hfr_celery.core.placement.queues import RunQueue


class Booking(Record):
    run: int
    node: str
    machine: str | None  # None on a slot
    start: float
    end: float
    follows: int | None = None  # the run on whose end its start depends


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
    stretches: dict[str, BusySpell] = field(default_factory=dict)  # by machine; what its next gap follows from
    gate_of: dict[int, GateKey] = field(default_factory=dict)  # for the runs that a closed gate waits for
    failed_gates: set[GateKey] = field(default_factory=set)


def play(outset: Outset, queued: Iterable[Work]) -> Played:
    """When and where each run is expected, if gates' runs pass. A run that can never start gets no booking."""
    return _Play(outset, queued).to_the_end()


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
        self._pools: dict[str, PlayedPool] = {}
        self._events: list[_Event] = []
        self._stretches = dict(outset.stretches)
        self._held_times: list[HeldTime] = []
        self._last_runs: dict[str | PlayedPool, int] = {}  # the latest on each machine, or in a pool of slots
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
        outset, pool = self._outset, PlayedPool(self._outset.lab, self._outset.policy, nodes)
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
        self._events += (_Event(self._after_gap(machine, at), nodes[0], machine) for machine, at in free_at.items())

    def _after_gap(self, machine: str, released_at: float) -> float:
        """When it may take a run again."""
        if (stretch := self._stretches.get(machine)) and stretch.until is None:
            stretch = self._stretches[machine] = BusySpell(stretch.since, released_at)
        return max(released_at, self._outset.policy.gaps.ends_at(stretch))

    def _grant_holds(self, pool: PlayedPool, now: float) -> None:
        for held in pool.grant_holds(now) if pool.holds else ():
            self._held_times.append(held)
            if held.end < inf:
                heapq.heappush(self._events, _Event(held.end, next(iter(pool.places)), held.machine))

    def _happen(self, event: _Event) -> set[PlayedPool]:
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

    def _open_queues(self, cause: _Event | None = None) -> set[PlayedPool]:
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
        heapq.heappush(self._events, _Event(now + work.seconds, node, "", number))
        if machine:
            self._last_runs[machine] = number
            if work.candidate.is_placed and not is_hostless(machine):
                self._stretches[machine] = self._outset.policy.gaps.reserved(self._stretches.get(machine), now)
            heapq.heappush(self._events, _Event(self._after_gap(machine, now + work.seconds), node, machine))
        self._last_starts[work.queue.campaign, node] = len(self._bookings)
