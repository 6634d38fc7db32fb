"""A pool of machines or slots as the forecast plays it: what is free, and which runs and holds get it."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

from hfr_celery.core.model import quiet
from hfr_celery.core.model.holds import Hold, WaitingHold
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.placement.capacity import Candidate, Capacity, last_first
from hfr_celery.core.placement.queues import LastStarts, RunQueue, in_turn


class Work(NamedTuple):
    candidate: Candidate
    seconds: float
    queue: RunQueue


class HeldTime(NamedTuple):
    machine: str
    start: float
    end: float  # infinite if the hold lasts until somebody ends it
    hold: Hold


class PlayedPool:
    """Nodes that share machines, or one slot node."""

    def __init__(self, lab: Lab, policy: Policy, nodes: Sequence[str]) -> None:
        self.queues: dict[RunQueue, deque[Work]] = {}  # those that are open and not empty
        self.slots = policy.slots_of(nodes[0], lab)  # that are free
        self.free: set[str] = set()
        self.wakes_at: float | None = None  # the latest end of a quiet window for which an event was made
        self.holds: list[WaitingHold] = []
        self._lab, self._windows = lab, policy.quiet_windows
        self.places = {node: {machine: n for n, machine in enumerate(lab.machines_of(node))} for node in nodes}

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
            filled = Capacity(fitting).fill(candidates, lambda number, free: self._choices(by_number[number], free))
            starts = [(by_number[found.number], machine) for found, machine in filled]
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

    def _choices(self, work: Work, free: Sequence[str]) -> list[str]:
        wish = work.queue.wish
        allowed = wish.allowed(self._lab, work.queue.node) if wish else free
        return [machine for machine in last_first(work.candidate.number, free) if machine in allowed]

    def _head(self, queue: RunQueue, count: int, now: float) -> list[Work]:
        if not (windows := self._windows.get(queue.node)):
            return list(islice(self.queues[queue], count))
        window, near = quiet.next_window(windows, now), islice(self.queues[queue], max(count, quiet.LOOK_AHEAD))
        return list(islice((work for work in near if quiet.fits(work.seconds, window, now)), count))
