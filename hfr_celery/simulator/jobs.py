"""All the jobs of a lab, and what the coming ones will do."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from hfr_celery.simulator.job import Job, Run
from hfr_celery.simulator.loop import LoopThread, on_loop
from hfr_celery.simulator.machine import Machine
from hfr_celery.simulator.scenario import Fate, Inputs, Timing
from hfr_celery.simulator.workflow import Workflow

_FIRST_RUN_ID = 20_000_000_001  # like GitHub's, too large for 32 bits and longer than an hfr_id
_OTHER_INPUTS = {"dut": "vpp", "job_type": "daily", "branch": "master"}


class Jobs:
    """Reads like a list of jobs, oldest first. `timing` and `fate` may be changed, and apply to later jobs."""

    def __init__(
        self,
        loop: LoopThread,
        machines: Sequence[Machine],
        workflows: Mapping[str, Workflow],
        timing: Timing,
        fate: Fate | Callable[[Inputs], Fate],
    ) -> None:
        self.timing = timing
        self.fate = fate
        self.runs: dict[int, Run] = {}  # all that GitHub lists, with those that did no work in the lab
        self._loop = loop
        self._machines = machines
        self._workflows = workflows
        self._jobs: list[Job] = []
        self._scripted: deque[Fate] = deque()
        self._ids = itertools.count(_FIRST_RUN_ID)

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
        return [job for job in self if job.machine and job.released_at is None and job.completed_at is None]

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

    def _start(
        self, workflow: Workflow, ref: str, inputs: Inputs, fate: Fate, timing: Timing, *, dispatched: bool
    ) -> Job:
        job = Job(
            next(self._ids),
            workflow,
            ref,
            inputs,
            dispatched=dispatched,
            machines=self._machines,
            timing=timing,
            fate=fate,
            loop=self._loop,
        )
        self.runs[job.id] = job
        self._jobs.append(job)
        return job
