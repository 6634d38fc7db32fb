"""Decides whether one more run fits, in a lab where jobs pick their own testbed."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    """A queued run."""

    rank: float
    number: int
    node: str
    is_experiment: bool


class Capacity:
    """The free machines of one pool, and the jobs that are on their way to them."""

    def __init__(
        self,
        free: Mapping[str, Sequence[str]],
        claimed: Iterable[str] = (),
        out_of_reach: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """`out_of_reach` has, by node, the machines that no job which picks its own can count on."""
        self._out_of_reach = out_of_reach or {}
        self._free = {node: list(machines) for node, machines in free.items()}  # in picking order
        self._claimed = set(claimed)
        self._coming: Counter[str] = Counter()

    def expect_job(self, node: str) -> None:
        self._coming[node] += 1

    def set_aside(self, machine: str) -> None:
        """An experiment is about to reserve this very machine, so no job can count on it."""
        self._free = {node: [m for m in machines if m != machine] for node, machines in self._free.items()}

    def unclaimed(self, node: str) -> Iterator[str]:
        return (machine for machine in self._free.get(node, ()) if machine not in self._claimed)

    def claim(self, node: str) -> str | None:
        """A machine for a job that is already on its way."""
        if machine := next(self.unclaimed(node), None):
            self._claimed.add(machine)
        return machine

    def admit(self, node: str, is_experiment: bool) -> str | None:
        """Claim a machine for a new run, unless that could leave some job without one."""
        unclaimed = list(self.unclaimed(node))
        if not unclaimed:
            return None
        # Jobs take the first free machine, so an experiment is least in their way on the last.
        machine = unclaimed[-1] if is_experiment else unclaimed[0]
        free, coming, short = self._free, self._coming.copy(), self._short_nodes()
        if any(machine in free[other] for other in short):
            return None
        if is_experiment:
            self.set_aside(machine)
        else:
            self.expect_job(node)
        if node in short or not self._short_nodes() <= short:
            self._free, self._coming = free, coming
            return None
        self._claimed.add(machine)
        return machine

    def fill(self, candidates: Iterable[Candidate]) -> Iterator[tuple[Candidate, str]]:
        """The runs to start, most urgent first, each with its machine."""
        full: set[str] = set()
        for candidate in sorted(candidates):
            if candidate.node not in full:
                if machine := self.admit(candidate.node, candidate.is_experiment):
                    yield candidate, machine
                else:
                    full.add(candidate.node)

    def _short_nodes(self) -> set[str]:
        """Nodes one of whose jobs, in some order of arrival, may find no machine.

        A node's jobs stay within its first `need` free machines: one for each of them, and one for each job of
        another node that can get in among those. Needs grow until they agree with each other.
        """
        need = dict(self._coming)
        while True:
            reach = {
                node: set(self._free.get(node, ())[:count]).difference(self._out_of_reach.get(node, ()))
                for node, count in need.items()
            }
            grown = {
                node: sum(
                    jobs if other == node else min(jobs, len(reach[node] & reach[other]))
                    for other, jobs in self._coming.items()
                )
                for node in need
            }
            if grown == need:
                return {node for node, count in need.items() if count > len(reach[node])}
            need = grown
