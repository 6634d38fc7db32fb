"""One scheduling pass over a pool: settle the claims of started runs, then fill what is free."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.usual_time import Experience
from hfr_celery.core.lifecycle import absences, actions, states
from hfr_celery.core.lifecycle.following import record_stays
from hfr_celery.core.model.lab import Lab, is_hostless
from hfr_celery.core.model.machines import Machine, OwnFiles
from hfr_celery.core.model.runs import Attempt, Run, Spec, State
from hfr_celery.core.model.stays import Stay
from hfr_celery.core.placement.capacity import Candidate, Capacity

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

    def is_free(self, machine: str) -> bool:
        return machine in self.machines and self.machines[machine].is_free and machine not in self.held

    def is_taken(self, machine: str) -> bool:
        return machine in self.held or (machine in self.machines and self.machines[machine].reservation is not None)

    def behind_lent(self, node: str) -> set[str]:
        """The machines that a job which picks its own would not reach, because it would take a lent one first."""
        return set(dropwhile(lambda machine: machine not in self.lent, self.lab.machines_of(node)))


def settle_claims(pool: Pool, conditions: Conditions) -> Capacity:
    """End the claims of runs that have landed, and move those whose machine is gone. Returns the room left."""
    now = conditions.now
    for run in pool.under_way:
        attempt = run.attempts[-1]
        claim = attempt.claim
        _notice_landing(pool, run, attempt, conditions)
        absences.notice(run, pool.experience_of, conditions)
        if claim and attempt.claim is None:
            pool.locks.pop(claim, None)
    free = {node: list(filter(pool.is_free, pool.lab.machines_of(node))) for node in pool.nodes}
    capacity = Capacity(free, pool.locks, {node: pool.behind_lent(node) for node in pool.nodes} if pool.lent else None)
    for run in pool.under_way:
        if run.state is State.RUNNING:
            absences.keep_room(run, capacity, conditions)
    waiting = sorted((run for run in pool.under_way if run.state is State.STARTED), key=lambda run: run.rank)
    for run in waiting:
        if not run.spec.is_experiment:
            capacity.expect_job(run.spec.node)
        elif claim := run.attempts[-1].claim:
            capacity.set_aside(claim)
    for run in waiting:
        _keep_claim_useful(pool, capacity, run, now)
    return capacity


def start_runs(
    capacity: Capacity,
    lab: Lab,
    candidates: Sequence[Candidate],
    fetch: Callable[[int], Run],
    new_id: Callable[[], str],
    now: float,
) -> None:
    for candidate, machine in islice(capacity.fill(candidates), MOST_STARTS):
        states.start(fetch(candidate.number), new_id(), now, machine, lab.testbed_name(machine, candidate.node))


def await_last_runs(pool: Pool, capacity: Capacity, now: float) -> None:
    """A job whose machine has got no next run may be all that its campaign waits for."""
    for run in pool.under_way:
        attempt = run.attempts[-1]
        is_awaited = attempt.hurry_since is not None and attempt.hurry_since >= (attempt.released_at or now)
        if attempt.released_at and not is_awaited and (attempt.machine or "") in capacity.unclaimed(run.spec.node):
            actions.hurry(attempt, now)


def fill_slots(
    free: int, candidates: Sequence[Candidate], fetch: Callable[[int], Run], new_id: Callable[[], str], now: float
) -> None:
    for candidate in sorted(candidates)[: max(free, 0)]:
        states.start(fetch(candidate.number), new_id(), now)


def _notice_landing(pool: Pool, run: Run, attempt: Attempt, conditions: Conditions) -> None:
    if attempt.github:
        record_stays(run, attempt, pool.stays.get(attempt.github.id, ()), conditions)
    elif run.state is State.STARTED and run.spec.is_experiment and (machine := pool.machines.get(attempt.claim or "")):
        reserved = machine.reservation and pool.own_files.experiment(attempt.hfr_id) in machine.reservation.files
        if reserved and machine.problem is None:
            attempt.machine = attempt.claim
            states.begin_experiment(run, attempt, conditions.now, f"reserved {attempt.testbed}")


def _keep_claim_useful(pool: Pool, capacity: Capacity, run: Run, now: float) -> None:
    attempt, node = run.attempts[-1], run.spec.node
    if attempt.claim and pool.is_free(attempt.claim):
        return
    if attempt.claim and is_hostless(attempt.claim) and not run.spec.is_experiment:
        return  # the lock is all that keeps others off a hostless machine
    if machine := capacity.admit(node, is_experiment=True) if run.spec.is_experiment else capacity.claim(node):
        attempt.claim, attempt.testbed = machine, pool.lab.testbed_name(machine, node)
        states.note(run, now, f"its pre-reservation is now on {attempt.testbed}", attempt)
    elif attempt.claim and pool.is_taken(attempt.claim):
        states.note(run, now, f"{attempt.testbed} is no longer free; its claim waits for the next machine", attempt)
        attempt.claim, attempt.testbed = None, ""
