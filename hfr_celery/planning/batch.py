"""The runs that one submission adds."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.json import encode

from hfr_celery.config.document import Document, Location
from hfr_celery.config.plan import Queuing
from hfr_celery.core.campaigns.values import constants_of
from hfr_celery.core.model.campaigns import PlanSummary, Wanted
from hfr_celery.core.model.specs import Program, Route, Spec
from hfr_celery.errors import MAX_FAULTS, TOO_MANY_FAULTS, Fault, InputError


class Planned(NamedTuple):
    spec: Spec
    prio: int
    location: Location  # where its entry stands in the plan


@dataclass
class Batch:
    document: Document
    runs: list[Planned] = field(default_factory=list)
    programs: dict[str, Program] = field(default_factory=dict)
    deadline: float | None = None
    campaign: str | None = None  # the name that the plan or the command gives
    params: dict[str, str] = field(default_factory=dict)  # of the plan as a whole, with secrets masked
    gates: set[str] = field(default_factory=set)  # the ids that some entry needs
    testbed_variables: set[str] = field(default_factory=set)  # those that inputs expect of assigned testbeds
    routes: dict[str, Route] = field(default_factory=dict)
    faults: list[Fault | str] = field(default_factory=list)
    warnings: list[Fault | str] = field(default_factory=list)

    def refuse(self, location: Location, cause: str) -> None:
        self.faults.append(self.document.fault(location, cause))
        if len(self.faults) > MAX_FAULTS:
            raise InputError(*self.faults, TOO_MANY_FAULTS)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for plans that ask for the same work, whatever their order, priorities, comments or secrets."""
        return hashlib.sha256(b"".join(sorted(self._work))).hexdigest()

    @cached_property
    def wanted(self) -> list[Wanted]:
        return [Wanted(run.spec, run.prio) for run in self.runs]

    @cached_property
    def summary(self) -> PlanSummary:
        terms = sorted(
            work + encode((prio, s.gate, s.needs, s.estimate, s.timeout, s.testbed_input, s.wish))
            for work, (s, prio, _) in zip(self._work, self.runs, strict=True)
        )
        digest = hashlib.sha256(b"".join([*terms, encode(self.deadline)])).hexdigest()[:20]
        constants, source = constants_of(run.spec for run in self.runs), self.document.source
        return PlanSummary(source, self.fingerprint, digest, self.params, self.deadline, self.has_steps, constants)

    @property
    def has_workflows(self) -> bool:
        return any(not run.spec.is_experiment for run in self.runs)

    @property
    def has_steps(self) -> bool:
        return any(program.steps for program in self.programs.values())

    @cached_property
    def _work(self) -> list[bytes]:
        return [encode((spec.identity, spec.program_digest)) for spec, _, _ in self.runs]


def queue_order(runs: Sequence[Planned], queuing: Queuing) -> list[Planned]:
    """`runs` are in the plan's order, with repeats together."""
    if queuing is Queuing.RANDOM:
        runs = random.sample(runs, len(runs))
    if queuing is Queuing.MIXED:
        return sorted(runs, key=lambda run: (run.prio, run.spec.repeat))
    return sorted(runs, key=lambda run: run.prio)
