"""How long freed machines waited for their next dispatch, worked out from the record alone.

Nobody outside a manager knows which machine a dispatch was meant for, since the job picks its own. So each dispatch
is paired with the fitting machine that had been free, and not yet paired, for longest, looking first at
those with the same nodes as the machine that the job really took.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from hfr_celery.simulator.job import Job
from hfr_celery.simulator.machine import Machine


@dataclass(frozen=True)
class Handover:
    machine: Machine
    released_at: float
    job: Job

    @property
    def delay(self) -> float:
        return self.job.created_at - self.released_at


def find_handovers(machines: Sequence[Machine], dispatched: Sequence[Job]) -> list[Handover]:
    """One for each dispatch that followed a release, in order. A machine's first job is no hand-over."""
    pairing = _Pairing()
    first_uses = {machine.uses[0] for machine in machines if machine.uses}
    answers_to_dispatch = {job.uses[0] for job in dispatched if job.uses}
    events = [
        (job.created_at, partial(pairing.dispatch, job)) for job in dispatched if first_uses.isdisjoint(job.uses[:1])
    ]
    for machine in machines:
        for use in machine.uses:
            if use not in answers_to_dispatch and use not in first_uses:
                events.append((use.start, partial(pairing.lose, machine)))
            if use.end is not None:
                events.append((use.end, partial(pairing.release, machine, use.end)))
    for _, happen in sorted(events, key=lambda event: event[0]):
        happen()
    return pairing.handovers


@dataclass(frozen=True)
class _Vacancy:
    machine: Machine
    since: float


class _Pairing:
    def __init__(self) -> None:
        self.handovers: list[Handover] = []
        self._vacancies: list[_Vacancy] = []  # oldest first

    def release(self, machine: Machine, moment: float) -> None:
        self._vacancies.append(_Vacancy(machine, moment))

    def dispatch(self, job: Job) -> None:
        fitting = [each for each in self._vacancies if job.node in each.machine.testbeds]
        alike = [each for each in fitting if job.machine and _same_nodes(each.machine, job.machine)]
        if vacancy := self._take_first(alike or fitting):
            self.handovers.append(Handover(vacancy.machine, vacancy.since, job))

    def lose(self, machine: Machine) -> None:
        """Somebody else took `machine`. If a job was on its way there, that job needs another one."""
        own = [each for each in self._vacancies if each.machine is machine]
        self._take_first(own or [each for each in self._vacancies if _same_nodes(each.machine, machine)])

    def _take_first(self, vacancies: Sequence[_Vacancy]) -> _Vacancy | None:
        if not vacancies:
            return None
        self._vacancies.remove(vacancies[0])
        return vacancies[0]


def _same_nodes(one: Machine, other: Machine) -> bool:
    return one.testbeds.keys() == other.testbeds.keys()
