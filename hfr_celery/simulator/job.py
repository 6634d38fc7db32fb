"""A job's life: queue, set up, reserve a testbed, test, release, publish."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from hfr_celery.simulator.loop import LoopThread, on_loop
from hfr_celery.simulator.machine import Machine, Use
from hfr_celery.simulator.scenario import ODD_STATUS, Fate, Inputs, Phase, Timing
from hfr_celery.simulator.workflow import Workflow


class Run:
    """What GitHub shows of a job. Its `status` and `conclusion` may be set to anything."""

    def __init__(self, run_id: int, workflow: Workflow, ref: str, title: str) -> None:
        self.id = run_id
        self.workflow = workflow
        self.ref = ref
        self.title = title
        self.status = "completed"
        self.conclusion: str | None = "success"
        self.attempt = 1
        self.created_at = self.started_at = time.time()
        self.completed_at: float | None = self.created_at
        self.deleted = False

    def delete(self) -> None:
        """GitHub denies the run from now on. A job that is still at work carries on."""
        self.deleted = True


class Job(Run):
    """A run that does work in the lab. After a re-run its record is of the latest attempt, except for `uses`."""

    fate: Fate
    machine: Machine | None  # the one that it is on, or was on
    _refused_at: float | None  # when it first found no testbed free
    _stopped_at: float | None  # when it stopped working, which is before it has published

    def __init__(
        self,
        run_id: int,
        workflow: Workflow,
        ref: str,
        inputs: Inputs,
        *,
        dispatched: bool,
        machines: Sequence[Machine],
        timing: Timing,
        fate: Fate,
        loop: LoopThread,
    ) -> None:
        super().__init__(run_id, workflow, ref, workflow.title(inputs))
        self.inputs = inputs
        self.hfr_id = inputs.get(workflow.id_input or "")
        self.node = inputs.get("node", "")
        self.name = workflow.name_job(inputs)
        self.reservation_file = f"{self.name}-{run_id}".replace("/", "-")
        self.dispatched = dispatched  # through the API, as opposed to somebody else's job
        self.uses: list[Use] = []
        self.cancel_requests: list[str] = []
        self._machines = [machine for machine in machines if self.node in machine.testbeds]
        self._timing = timing
        self._loop = loop
        self._timer: asyncio.TimerHandle | None = None
        self._next_step: Callable[[], None] | None = None
        self._begin_attempt(fate)

    def __repr__(self) -> str:
        return f"<job {self.id} {self.title}: {self.conclusion or self.status} on {self.testbed}>"

    @property
    def testbed(self) -> str | None:
        return self.machine.testbeds[self.node] if self.machine else None

    @property
    def reserved_at(self) -> float | None:
        return self.uses[-1].start if self.machine else None

    @property
    def released_at(self) -> float | None:
        return self.uses[-1].end if self.machine else None

    @property
    def executor_wait(self) -> float:
        """Seconds for which it held an executor because no testbed was free."""
        if self._refused_at is None:
            return 0.0
        return (self.reserved_at or self._stopped_at or time.time()) - self._refused_at

    @property
    def evicted(self) -> bool:
        """Whether a client removed its reservation while it was testing."""
        if self.released_at is None or not self.uses[-1].removed_over_ssh:
            return False
        return self._stopped_at is None or self.released_at <= self._stopped_at

    @on_loop
    def proceed(self) -> None:
        """End the current phase now."""
        if step := self._next_step:
            self._drop_next_step()
            step()

    @on_loop
    def finish(self, conclusion: str = "success") -> None:
        """Stop in good order, in whatever phase: release the machine at once, then publish."""
        if self._stopped_at is None:
            if self.machine:
                self.machine.release(self.reservation_file)
            self._stopped_at = time.time()
            self._after("publish", lambda: self.kill(conclusion))

    @on_loop
    def kill(self, conclusion: str = "failure") -> None:
        """Complete at once, leaving any reservation behind."""
        if self.completed_at is None:
            self._drop_next_step()
            self.completed_at = time.time()
            self._stopped_at = self._stopped_at or self.completed_at
            self.conclusion, self.status = conclusion, "completed"

    @on_loop
    def cancel(self, *, force: bool = False) -> None:
        """Ask it to stop, which its fate may ignore. A force-cancel skips the clean-up."""
        self.cancel_requests.append("force-cancel" if force else "cancel")
        if Fate.UNCANCELLABLE in self.fate:
            return
        if force:
            self.kill("cancelled")
        elif Fate.IGNORES_CANCEL not in self.fate:
            self.finish("cancelled")

    @on_loop
    def rerun(self, fate: Fate = Fate.PASSES) -> None:
        """Press "Re-run" on GitHub: another attempt under the same id, and so the same reservation file."""
        if self.completed_at is None:
            raise RuntimeError("This workflow is already running")
        self.attempt += 1
        self.started_at = time.time()
        self._begin_attempt(fate)

    def _begin_attempt(self, fate: Fate) -> None:
        self.fate = fate
        self.status, self.conclusion, self.completed_at = "queued", None, None
        self.machine = self._refused_at = self._stopped_at = None
        self._after("queue", self._set_up)

    def _set_up(self) -> None:
        self.status = ODD_STATUS if Fate.ODD in self.fate else "in_progress"
        if Fate.NEVER_RESERVES not in self.fate:
            self._after("setup", self._reserve if self._machines else self._test)

    def _reserve(self) -> None:
        for machine in self._machines:
            with suppress(FileExistsError):
                if machine.reachable:
                    self.uses.append(machine.reserve(self.reservation_file))
                    self.machine = machine
                    self._test()
                    return
        self._refused_at = self._refused_at or time.time()
        self._after("retry", self._reserve)

    def _test(self) -> None:
        self._after("test", self._meet_fate, held=Fate.HELD in self.fate)

    def _meet_fate(self) -> None:
        end = self.kill if Fate.KILLED in self.fate else self.finish
        end(self.fate.conclusion)

    def _after(self, phase: Phase, step: Callable[[], None], *, held: bool = False) -> None:
        self._drop_next_step()
        self._next_step = step
        # The id differs from one manager to the next, so it must not decide how long the work takes.
        work = {name: value for name, value in self.inputs.items() if name != self.workflow.id_input}
        seconds = math.inf if held else self._timing.of(phase, work)
        if seconds < math.inf:
            self._timer = asyncio.get_running_loop().call_later(seconds, self.proceed)

    def _drop_next_step(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._next_step = None
