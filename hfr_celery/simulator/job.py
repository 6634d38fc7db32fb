"""A job's life: queue, set up, reserve a testbed, test, release, publish."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from hfr_celery.simulator.gates import Gates
from hfr_celery.simulator.loop import LoopThread, on_loop
from hfr_celery.simulator.machine import Machine, Use
from hfr_celery.simulator.run import Files, Run, Step
from hfr_celery.simulator.scenario import ODD_STATUS, Build, Fate, Inputs, Phase, Timing
from hfr_celery.simulator.workflow import Workflow


@dataclass(frozen=True)
class Surroundings:
    """What all the jobs of a lab share."""

    loop: LoopThread
    machines: Sequence[Machine]
    gates: Gates
    build: Callable[[Inputs], Build]
    artifacts: Callable[["Job"], Mapping[str, Files]]


class Job(Run):
    """A run that does work in the lab. After a re-run its record is of the latest attempt, except for `uses`."""

    fate: Fate
    machine: Machine | None  # the one that it tests on, or tested on
    tested: bool  # it ran its tests to their end, whatever they showed
    shared_machine: bool  # another job was testing on its machine when it began
    _use: Use | None  # the reservation under which it tests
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
        timing: Timing,
        fate: Fate,
        around: Surroundings,
    ) -> None:
        super().__init__(run_id, workflow, ref, workflow.title(inputs))
        self.inputs = inputs
        self.hfr_id = inputs.get(workflow.id_input or "")
        self.given_testbed = inputs.get(workflow.testbed_input or "")
        self.node, self._machines = _place(around.machines, inputs.get("node", ""), self.given_testbed)
        self.name = workflow.name_job(inputs)
        self.reservation_file = f"{self.name}-{run_id}".replace("/", "-")
        self.dispatched = dispatched  # through the API, as opposed to somebody else's job
        self.uses: list[Use] = []
        self.cancel_requests: list[str] = []
        self._timing = timing
        self._around = around
        self._loop = around.loop
        self._timer: asyncio.TimerHandle | None = None
        self._time_limit: asyncio.TimerHandle | None = None
        self._next_step: Callable[[], None] | None = None
        self._begin_attempt(fate)

    def __repr__(self) -> str:
        return f"<job {self.id} {self.title}: {self.conclusion or self.status} on {self.testbed}>"

    @property
    def testbed(self) -> str | None:
        return self.machine.testbeds[self.node] if self.machine else None

    @property
    def is_testing(self) -> bool:
        return self.machine is not None and self._stopped_at is None

    @property
    def reserved_at(self) -> float | None:
        return self._use.start if self._use else None

    @property
    def released_at(self) -> float | None:
        return self._use.end if self._use else None

    @property
    def executor_wait(self) -> float:
        """Seconds for which it held an executor because no testbed was free."""
        if self._refused_at is None:
            return 0.0
        return (self.reserved_at or self._stopped_at or time.time()) - self._refused_at

    @property
    def evicted(self) -> bool:
        """Whether a client removed its reservation while it was testing, or gave it a testbed without one."""
        if self._use is None:
            return self.machine is not None
        if self._use.end is None or not self._use.removed_over_ssh:
            return False
        return self._stopped_at is None or self._use.end <= self._stopped_at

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
            self.tested = self.step is Step.TEST and conclusion != "cancelled"
            if self.tested:
                for name, files in self._around.artifacts(self).items():
                    self.upload(name, files)
            self._wind_up(conclusion)

    @on_loop
    def kill(self, conclusion: str = "failure") -> None:
        """Complete at once, leaving any reservation behind."""
        if self.completed_at is None:
            self._drop_next_step()
            self._stop()
            self.completed_at = time.time()
            self.conclusion, self.status = conclusion, "completed"
            self._around.gates.leave(self)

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
    def time_out(self) -> None:
        hours, minutes = divmod(math.ceil(self.workflow.timeout_minutes or 360), 60)
        self._wind_up("cancelled", f"The job has exceeded the maximum execution time of {hours}h{minutes}m0s")

    @on_loop
    def lose_runner(self) -> None:
        if self.completed_at is None:
            self.annotation = "The self-hosted runner lost communication with the server."
            self.kill("failure")

    @on_loop
    def approve(self) -> None:
        if self.status == "waiting":
            self.status, self.has_job = "pending", False
            self._around.gates.join_group(self)

    @on_loop
    def rerun(self, fate: Fate = Fate.PASSES) -> None:
        """Press "Re-run" on GitHub: another attempt under the same id, and so the same reservation file."""
        if self.completed_at is None:
            raise RuntimeError("This workflow is already running")
        self.attempt += 1
        self.started_at = time.time()
        self._begin_attempt(fate)

    def displace(self, group: str) -> None:
        self._wind_up("cancelled", f"Canceling since a higher priority waiting request for {group} exists")

    def enter_queue(self) -> None:
        if self._stopped_at is None:
            self.status, self.has_job = "queued", True
            self._after("queue", partial(self._around.gates.ask_for_runner, self))

    def start_on_runner(self) -> None:
        self.status = ODD_STATUS if Fate.ODD in self.fate else "in_progress"
        self.on_runner_at, self.step = time.time(), Step.SET_UP
        if minutes := self.workflow.timeout_minutes:
            self._time_limit = asyncio.get_running_loop().call_later(minutes * 60, self.time_out)
        if Fate.NEVER_RESERVES not in self.fate:
            self._after("setup", self.lose_runner if Fate.RUNNER_LOST in self.fate else self._download)

    def _begin_attempt(self, fate: Fate) -> None:
        self.fate = fate
        self.status, self.conclusion, self.completed_at = "waiting", None, None
        self.machine = self._use = self._refused_at = self._stopped_at = self.on_runner_at = self.step = None
        self.tested = self.shared_machine = False
        self.annotation = ""
        self.has_job = self.workflow.starts and Fate.STARTUP_FAILURE not in fate
        if not self.has_job:
            self.kill("startup_failure")
        elif not self.workflow.needs_approval:
            self.approve()

    def _download(self) -> None:
        self.step = Step.DOWNLOAD
        if self._around.build(self.inputs) is Build.MISSING or (self.given_testbed and not self._machines):
            self._wind_up("failure")
        elif self.given_testbed:
            self._test(self._machines[0])
        elif self._machines:
            self._reserve(self._machines)
        else:
            self._test(None)

    def _reserve(self, untried: Sequence[Machine]) -> None:
        self.step = Step.RESERVE
        for tried, machine in enumerate(untried, 1):
            with suppress(FileExistsError):
                if machine.reachable:
                    self.uses.append(machine.reserve(self.reservation_file))
                    if machine.uncalibrated:
                        self._after("early_failure", partial(self._give_back, machine, untried[tried:]))
                    else:
                        self._test(machine)
                    return
        self._refused_at = self._refused_at or time.time()
        self._after("retry", partial(self._reserve, self._machines))

    def _give_back(self, machine: Machine, untried: Sequence[Machine]) -> None:
        machine.release(self.reservation_file)
        self._reserve(untried)

    def _test(self, machine: Machine | None) -> None:
        self.step = Step.TEST
        if machine:
            self._use, self.shared_machine = machine.reservation(), bool(machine.testing)
            if self._use and self.given_testbed:
                self.uses.append(self._use)
            self.machine = machine
            machine.testing.add(self.id)
        if (machine and (machine.faulty or machine.uncalibrated)) or self._around.build(self.inputs) is Build.BROKEN:
            self._after("early_failure", partial(self._wind_up, "failure"))
        else:
            self._after("test", self._meet_fate, held=Fate.HELD in self.fate)

    def _meet_fate(self) -> None:
        if Fate.TIMES_OUT in self.fate:
            self.time_out()
        elif Fate.KILLED in self.fate:
            self.kill(self.fate.conclusion)
        else:
            self.finish(self.fate.conclusion)

    def _wind_up(self, conclusion: str, annotation: str = "") -> None:
        if self._stopped_at is not None:
            return
        if not self.given_testbed:
            for machine in self._machines:
                if machine.holder == self.reservation_file:
                    machine.release(self.reservation_file)
        elif Fate.RELEASES_EARLY in self.fate and self.machine and self.machine.reservation() is self._use:
            self.machine.release()
        self.annotation = annotation
        self._stop()
        self._after("publish", partial(self.kill, conclusion))

    def _stop(self) -> None:
        self._stopped_at = self._stopped_at or time.time()
        self._around.gates.stop_waiting(self)
        if self._time_limit:
            self._time_limit.cancel()
        if self.machine:
            self.machine.testing.discard(self.id)

    def _after(self, phase: Phase, step: Callable[[], None], *, held: bool = False) -> None:
        self._drop_next_step()
        self._next_step = step
        # The id and the testbed differ from one manager to the next, so they must not decide how long the work takes.
        chosen = (self.workflow.id_input, self.workflow.testbed_input)
        work = {name: value for name, value in self.inputs.items() if name not in chosen}
        seconds = math.inf if held else self._timing.of(phase, work)
        if seconds < math.inf:
            self._timer = asyncio.get_running_loop().call_later(seconds, self.proceed)

    def _drop_next_step(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._next_step = None


def _place(machines: Sequence[Machine], node: str, given_testbed: str | None) -> tuple[str, list[Machine]]:
    """A job's node, and the machines on which it may test."""
    if not given_testbed:
        return node, [machine for machine in machines if node in machine.testbeds]
    for machine in machines:
        for its_node, testbed in machine.testbeds.items():
            if testbed == given_testbed:
                return its_node, [machine]
    return node, []
