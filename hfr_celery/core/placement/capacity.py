"""Decides whether one more run fits, in a lab where jobs pick their own testbed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    """A queued run."""

    rank: float
    number: int
    node: str
    is_placed: bool  # HFR picks and reserves its machine


Choices = Callable[[int, Sequence[str]], Sequence[str]]  # of these free machines, those for that run, the best first


def last_first(number: int, free: Sequence[str]) -> Sequence[str]:
    """Jobs take the first free machine, so a run that HFR places is least in their way on the last."""
    return free[::-1]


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
        """HFR is about to reserve this very machine, so no job can count on it."""
        self._free = {node: [m for m in machines if m != machine] for node, machines in self._free.items()}

    def unclaimed(self, node: str) -> Iterator[str]:
        return (machine for machine in self._free.get(node, ()) if machine not in self._claimed)

    def claim(self, node: str) -> str | None:
        """A machine for a job that is already on its way."""
        if machine := next(self.unclaimed(node), None):
            self._claimed.add(machine)
        return machine

    def admit(self, node: str, machine: str, *, is_placed: bool) -> bool:
        """Claim the machine for a new run, unless that could leave some job without one."""
        free, coming, short = self._free, self._coming.copy(), self._short_nodes()
        # A job that picks its own may take any free machine up to the one that it claims.
        may_take = [machine] if is_placed else free[node][: free[node].index(machine) + 1]
        if any(each in free[other] for other in short for each in may_take):
            return False
        if is_placed:
            self.set_aside(machine)
        else:
            self.expect_job(node)
        if node in short or not self._short_nodes() <= short:
            self._free, self._coming = free, coming
            return False
        self._claimed.add(machine)
        return True

    def place(self, node: str, choices: Sequence[str]) -> str | None:
        """Claim the first of these machines that HFR can reserve without being in a job's way."""
        return next((machine for machine in choices if self.admit(node, machine, is_placed=True)), None)

    def fill(self, candidates: Iterable[Candidate], choices: Choices = last_first) -> Iterator[tuple[Candidate, str]]:
        """The runs to start, most urgent first, each with its machine."""
        full: set[str] = set()
        for candidate in sorted(candidates):
            node = candidate.node
            if node in full or not (unclaimed := list(self.unclaimed(node))):
                continue
            if not candidate.is_placed:
                machine = unclaimed[0] if self.admit(node, unclaimed[0], is_placed=False) else None
            elif its_choices := choices(candidate.number, unclaimed):
                machine = self.place(node, its_choices)
            else:
                continue  # it waits for another machine, and leaves these to the runs behind it
            if machine:
                yield candidate, machine
            else:
                full.add(node)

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
