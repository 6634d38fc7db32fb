"""One scheduling pass over a pool: settle the claims of started runs, then fill what is free."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile, islice

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.usual_time import Experience
from hfr_celery.core.lifecycle import absences, actions, assigned, states
from hfr_celery.core.lifecycle.following import record_stays
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.lab import Lab, is_hostless
from hfr_celery.core.model.machines import Machine, OwnFiles
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.stays import Stay
from hfr_celery.core.placement.capacity import Candidate, Capacity
from hfr_celery.core.placement.picking import Picker

MOST_STARTS = 50  # in one pass, which so needs no more than this from the front of any queue


@dataclass
class Pool:
    lab: Lab
    nodes: Sequence[str]
    machines: Mapping[str, Machine]
    held: set[str]
    locks: dict[str, str]  # machine -> hfr_id
    under_way: list[Run]
    stays: Mapping[int, Sequence[Stay]]  # by GitHub id
    experience_of: Callable[[Spec], Experience]
    own_files: OwnFiles
    lent: Collection[str] = ()  # held machines that stand free for their borrowers
    given_back: Collection[str] = ()  # machines that the last job to try them gave back
    in_gap: set[str] = field(default_factory=set)  # machines that stand free for other people's jobs

    def is_free(self, machine: str) -> bool:
        is_kept = machine in self.held or machine in self.in_gap
        return machine in self.machines and self.machines[machine].is_free and not is_kept

    def is_usable(self, machine: str) -> bool:
        """It is free, or will be when a run of HFR's is done. Somebody else may keep theirs for ever."""
        seen = self.machines.get(machine)
        if seen is None or seen.problem is not None or machine in self.held:
            return False
        return not seen.reservation or bool(seen.reservation.run_file) or machine in self._with_own_jobs

    @cached_property
    def _with_own_jobs(self) -> set[str | None]:
        return {run.attempts[-1].machine for run in self.under_way if run.attempts[-1].released_at is None}

    def is_taken(self, machine: str) -> bool:
        return machine in self.held or (machine in self.machines and self.machines[machine].reservation is not None)

    def to_count_on(self, node: str) -> list[str]:
        """The node's free machines, without one that was given back and that jobs for a later machine try in passing.

        A job that was sent for that machine would hold an executor for a whole run if it is still bad.
        """
        order = self.lab.machines_of(node)
        trusted = [place for place, name in enumerate(order) if name not in self.given_back and self.is_usable(name)]
        passed = set(order[: max(trusted, default=0)]).intersection(self.given_back)
        return [machine for machine in order if self.is_free(machine) and machine not in passed]

    def out_of_reach(self) -> dict[str, set[str]]:
        """By node, the machines that a job which picks its own would not reach: it would take one left for others."""
        left = self.in_gap.union(self.lent)
        return {n: set(dropwhile(lambda m: m not in left, self.lab.machines_of(n))) for n in self.nodes if left}


def settle_claims(pool: Pool, conditions: Conditions) -> Capacity:
    """End the claims of runs that have landed, and move those whose machine is gone. Returns the room left."""
    now = conditions.now
    for run in pool.under_way:
        attempt = run.attempts[-1]
        claim = attempt.claim
        _notice_landing(pool, run, attempt, conditions)
        absences.notice(run, pool.experience_of, conditions)
        if its_machine := pool.machines.get(attempt.machine or ""):
            absences.give_way(run, its_machine, pool.own_files, conditions)
        if claim and attempt.claim is None:
            pool.locks.pop(claim, None)
    pool.in_gap = {
        name
        for name, machine in pool.machines.items()
        if now < conditions.policy.gaps.ends_at(machine.stretch)
        if machine.is_free and name not in pool.locks and not is_hostless(name)
    }
    free = {node: pool.to_count_on(node) for node in pool.nodes}
    capacity = Capacity(free, pool.locks, pool.out_of_reach())
    for run in pool.under_way:
        if run.spec.is_placed and (claim := run.attempts[-1].claim):
            if pool.is_free(claim):
                capacity.set_aside(claim)
        elif run.state is State.RUNNING and not run.spec.is_placed:
            absences.reserve_capacity(run, capacity, conditions)
            if run.attempts[-1].machine in pool.given_back and run.attempts[-1].released_at is None:
                capacity.expect_job(run.spec.node)  # until it has stayed longer than the last one did
    waiting = sorted((run for run in pool.under_way if run.state is State.STARTED), key=lambda run: run.rank)
    for run in waiting:
        if not run.spec.is_placed:
            capacity.expect_job(run.spec.node)
    for run in waiting:
        _keep_claim_useful(pool, capacity, run, now)
    return capacity


def start_runs(
    capacity: Capacity,
    lab: Lab,
    candidates: Sequence[Candidate],
    fetch: Callable[[int], Run],
    new_id: Callable[[Run], str],
    now: float,
    picker: Picker,
) -> None:
    """`picker` knows the candidates that HFR places."""
    starts = capacity.fill(picker.reorder(candidates, capacity), picker.choices)
    for candidate, machine in islice(starts, MOST_STARTS):
        if candidate.is_placed:
            picker.picked(candidate.number, machine)
        states.start(
            run := fetch(candidate.number), new_id(run), now, machine, lab.testbed_name(machine, candidate.node)
        )


def await_last_runs(pool: Pool, capacity: Capacity, now: float) -> None:
    """A job whose machine has got no next run may be all that its campaign waits for."""
    for run in pool.under_way:
        attempt = run.attempts[-1]
        is_awaited = attempt.hurry_since is not None and attempt.hurry_since >= (attempt.released_at or now)
        if attempt.released_at and not is_awaited and (attempt.machine or "") in capacity.unclaimed(run.spec.node):
            actions.hurry(attempt, now)


def fill_slots(
    free: int, candidates: Sequence[Candidate], fetch: Callable[[int], Run], new_id: Callable[[Run], str], now: float
) -> None:
    for candidate in sorted(candidates)[: max(free, 0)]:
        states.start(run := fetch(candidate.number), new_id(run), now)


def _notice_landing(pool: Pool, run: Run, attempt: Attempt, conditions: Conditions) -> None:
    machine, now = pool.machines.get(attempt.claim or ""), conditions.now
    if not run.spec.is_placed:
        if attempt.github:
            record_stays(run, attempt, pool.stays.get(attempt.github.id, ()), conditions)
    elif machine and attempt.reserved_at is not None:
        assigned.notice(run, attempt, machine, pool.own_files.run(attempt.hfr_id), now)
    elif machine and run.state is State.STARTED and pool.is_usable(attempt.claim or ""):
        if not (machine.reservation and pool.own_files.hfr_id_in(machine.reservation.run_file) == attempt.hfr_id):
            return
        if run.spec.is_experiment:
            attempt.machine = attempt.claim
            states.begin_experiment(run, attempt, now, f"reserved {attempt.testbed}")
        else:
            assigned.reserved(run, attempt, now)


def _keep_claim_useful(pool: Pool, capacity: Capacity, run: Run, now: float) -> None:
    attempt, node = run.attempts[-1], run.spec.node
    if attempt.claim and pool.is_free(attempt.claim):
        return
    if run.spec.is_placed and (attempt.reserved_at is not None or attempt.sent_at is not None):
        return  # its steps or its job know the machine's name
    if attempt.claim and is_hostless(attempt.claim) and not run.spec.is_placed:
        return  # the lock is all that keeps others off a hostless machine
    if run.spec.is_placed:
        picker = Picker(pool.lab, pool.is_usable, [run])
        machine = capacity.place(node, picker.choices(run.number, list(capacity.unclaimed(node))))
    else:
        machine = capacity.claim(node)
    if machine:
        attempt.claim, attempt.testbed = machine, pool.lab.testbed_name(machine, node)
        states.note(run, now, f"its pre-reservation is now on {attempt.testbed}", attempt)
    elif attempt.claim and pool.is_taken(attempt.claim):
        states.note(run, now, f"{attempt.testbed} is no longer free; its claim waits for the next machine", attempt)
        attempt.claim, attempt.testbed, attempt.lost_claim = None, "", True
