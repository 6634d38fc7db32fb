"""All the jobs of a lab, and what the coming ones will do."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from hfr_celery.simulator.gates import Gates
from hfr_celery.simulator.job import Job, Surroundings
from hfr_celery.simulator.loop import LoopThread, on_loop
from hfr_celery.simulator.machine import Machine
from hfr_celery.simulator.run import Files, Run
from hfr_celery.simulator.scenario import Build, Fate, Inputs, Timing
from hfr_celery.simulator.workflow import Workflow

FIRST_RUN_ID = 20_000_000_001  # like GitHub's, too large for 32 bits and longer than an hfr_id
_OTHER_INPUTS = {"dut": "vpp", "job_type": "daily", "branch": "master"}


class Jobs:
    """Reads like a list of jobs, oldest first. Its settings may be changed, and apply from then on."""

    def __init__(
        self,
        loop: LoopThread,
        machines: Sequence[Machine],
        workflows: Mapping[str, Workflow],
        timing: Timing,
        fate: Fate | Callable[[Inputs], Fate],
        first_run_id: int,
    ) -> None:
        self.timing = timing
        self.fate = fate
        self.build: Build | Callable[[Inputs], Build] = Build.GOOD
        self.artifacts: Callable[[Job], Mapping[str, Files]] = lambda job: {}  # what a job uploads once it has tested
        self.runs: dict[int, Run] = {}  # all that GitHub lists, with those that did no work in the lab
        self._loop = loop
        self._around = Surroundings(loop, machines, Gates(), self._build_for, lambda job: self.artifacts(job))
        self._workflows = workflows
        self._jobs: list[Job] = []
        self._scripted: deque[Fate] = deque()
        self._ids = itertools.count(first_run_id)

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs.copy())

    def __len__(self) -> int:
        return len(self._jobs)

    def __getitem__(self, index: int) -> Job:
        return self._jobs[index]

    @property
    def dispatched(self) -> list[Job]:
        """Those started through the API, by the manager."""
        return [job for job in self if job.dispatched]

    @property
    def on_machines(self) -> list[Job]:
        """Those that are testing on a machine now."""
        return [job for job in self if job.is_testing]

    @property
    def in_progress(self) -> list[Job]:
        """Those that hold a runner now."""
        return [job for job in self if job.on_runner_at and job.completed_at is None]

    @on_loop
    def set_runners(self, count: float) -> None:
        """Jobs beyond `count` stay queued. There is no limit at first, as with `math.inf`."""
        self._around.gates.runners = count
        self._around.gates.give_out_runners()

    def script(self, *fates: Fate) -> None:
        """Give the next dispatched jobs these fates, one each, in place of `fate`."""
        self._scripted.extend(fates)

    @on_loop
    def dispatch(self, workflow: Workflow, ref: str, inputs: Inputs) -> Job:
        if self._scripted:
            fate = self._scripted.popleft()
        else:
            fate = self.fate if isinstance(self.fate, Fate) else self.fate(inputs)
        return self._start(workflow, ref, inputs, fate, self.timing, dispatched=True)

    @on_loop
    def start_other(self, node: str, fate: Fate = Fate.PASSES, timing: Timing | None = None) -> Job:
        """Somebody else's job, which competes for the testbeds of `node`."""
        workflow = self._first_workflow
        inputs = {**_OTHER_INPUTS, "node": node}
        return self._start(workflow, workflow.refs[0], inputs, fate, timing or self.timing, dispatched=False)

    @on_loop
    def add_other_runs(self, count: int) -> None:
        """Fill GitHub's lists with completed runs that needed no testbed."""
        workflow = self._first_workflow
        for run_id in itertools.islice(self._ids, count):
            self.runs[run_id] = Run(run_id, workflow, workflow.refs[0], "Verify a change")

    @property
    def _first_workflow(self) -> Workflow:
        return next(iter(self._workflows.values()))

    def _build_for(self, inputs: Inputs) -> Build:
        return self.build if isinstance(self.build, Build) else self.build(inputs)

    def _start(
        self, workflow: Workflow, ref: str, inputs: Inputs, fate: Fate, timing: Timing, *, dispatched: bool
    ) -> Job:
        job = Job(
            next(self._ids),
            workflow,
            ref,
            inputs,
            dispatched=dispatched,
            timing=timing,
            fate=fate,
            around=self._around,
        )
        self.runs[job.id] = job
        self._jobs.append(job)
        return job
