"""Which machine a run gets where HFR picks: one that its wish allows, and that it and its job have used least."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.runs import Run, urgency_of
from hfr_celery.core.model.wishes import Wish, is_named
from hfr_celery.core.placement.capacity import Candidate, Capacity
from hfr_celery.core.placement.queues import queue_of

LOOK_AHEAD = 8  # how many more runs of a queue are looked at for one that suits the free machine better


class Visit(NamedTuple):
    """An attempt that has had a machine to itself, or is about to."""

    job: str
    hfr_id: str
    machine: str


def visits_of(run: Run) -> set[Visit]:
    """Those that count in spreading its job's repeats."""
    if not (run.spec.is_placed and run.attempts):
        return set()
    counted = (attempt for attempt in run.attempts if attempt is run.current or attempt.has_result)
    return {Visit(job_of(run.spec), a.hfr_id, machine) for a in counted if (machine := a.machine or a.claim)}


class Picker:
    def __init__(
        self, lab: Lab, is_usable: Callable[[str], bool], runs: Iterable[Run], visits: Iterable[Visit] = ()
    ) -> None:
        """`runs` are those to pick for, and `visits` their jobs'. A usable machine is free, or will be in time."""
        self._lab, self._is_usable = lab, is_usable
        self._runs = {run.number: run for run in runs}
        self._jobs = {number: job_of(run.spec) for number, run in self._runs.items()}
        self._visits: dict[str, Counter[str]] = defaultdict(Counter)
        for visit in visits:
            self._visits[visit.job][visit.machine] += 1
        self._open: dict[tuple[str, Wish | None], Collection[str]] = {}
        self._asked_for = Counter(machine for run in self._runs.values() for machine in self._named_by(run))

    def choices(self, number: int, free: Sequence[str]) -> list[str]:
        """Of these machines, those that the run may take, the best first."""
        run, visits = self._runs[number], self._visits[self._jobs[number]]
        allowed, tried = self._open_to(run), _tried_by(run)
        # Jobs that pick their own take the first free machine, so the last is least in their way.
        choices = [machine for machine in reversed(free) if machine in allowed]
        return sorted(choices, key=lambda machine: (tried[machine], self._asked_for[machine], visits[machine]))

    def picked(self, number: int, machine: str) -> None:
        self._visits[self._jobs[number]][machine] += 1

    def reorder(self, candidates: Sequence[Candidate], capacity: Capacity) -> list[Candidate]:
        """A run for which every free machine is a poor choice lets the next of its queue and priority go first.

        It is passed over only until one of its better machines comes free.
        """
        alike: dict[object, list[Candidate]] = defaultdict(list)
        for candidate in sorted(candidates):
            run = self._runs.get(candidate.number)
            is_movable = run is not None and candidate.rank >= 0
            alike[(queue_of(run), urgency_of(run.rank)) if run and is_movable else candidate.number].append(candidate)
        reordered = []
        for group in alike.values():
            suited = sorted(group, key=lambda c: self._is_ill_suited(c, capacity)) if len(group) > 1 else group
            reordered += [moved._replace(rank=place.rank) for moved, place in zip(suited, group, strict=True)]
        return reordered

    def _is_ill_suited(self, candidate: Candidate, capacity: Capacity) -> bool:
        run, visits = self._runs[candidate.number], self._visits[self._jobs[candidate.number]]
        if not (visits or run.attempts):
            return False
        allowed, tried = self._open_to(run), _tried_by(run)
        wear: Mapping[str, tuple[int, int]] = {m: (tried[m], visits[m]) for m in allowed if self._is_usable(m)}
        least = min(wear.values(), default=None)
        return not any(wear.get(machine) == least for machine in capacity.unclaimed(candidate.node))

    def _open_to(self, run: Run) -> Collection[str]:
        wish, node = run.wish or Wish(), run.spec.node
        if (node, wish) not in self._open:
            allowed = wish.allowed(self._lab, node)
            others = [machine for machine in allowed if not is_named(self._lab, machine, wish.failed_on)]
            self._open[node, wish] = set(others if any(map(self._is_usable, others)) else allowed)
        return self._open[node, wish]

    def _named_by(self, run: Run) -> Collection[str]:
        return self._open_to(run) if run.wish and run.wish.only else ()


def _tried_by(run: Run) -> Counter[str]:
    return Counter(attempt.machine for attempt in run.attempts if attempt.machine and attempt.ended_at is not None)
