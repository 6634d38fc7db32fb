"""A job: the runs of a campaign that do the same work."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec


@dataclass(eq=False)
class Job:
    inputs: dict[str, str]  # those that all of its repeats share
    runs: list[Run] = field(default_factory=list)
    telling: dict[str, str] = field(default_factory=dict)  # what tells it from other jobs of its name

    @property
    def spec(self) -> Spec:
        return self.runs[0].spec

    @property
    def node(self) -> str:
        return self.spec.node

    @cached_property
    def label(self) -> str:
        """With its node, this is unique in the campaign."""
        return " ".join([self.spec.name, *(f"{key}={value}" for key, value in self.telling.items())])


def jobs_of(runs: Iterable[Run]) -> list[Job]:
    """In the order of their first runs. Give all of a campaign's runs, or labels will depend on the choice."""
    jobs: dict[tuple[object, ...], Job] = {}
    for run in runs:
        key = run.spec.job_identity
        (jobs.get(key) or jobs.setdefault(key, Job(run.spec.job_inputs))).runs.append(run)
    namesakes: dict[str, list[Job]] = defaultdict(list)
    for job in jobs.values():
        namesakes[job.spec.name].append(job)
    for group in namesakes.values():
        _tell_apart(group)
    return list(jobs.values())


def _tell_apart(jobs: list[Job]) -> None:
    traits = [{"workflow": job.spec.work, "ref": job.spec.ref} | job.inputs for job in jobs]
    shared = set(traits[0].items()).intersection(*(its.items() for its in traits))
    for job, its in zip(jobs, traits, strict=True):
        job.telling = {key: value for key, value in its.items() if key != "node" and (key, value) not in shared}
