"""How long jobs take, and what becomes of them."""

import enum
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

Inputs = Mapping[str, str]
Seconds = float | tuple[float, float] | Callable[[Inputs], float]
Phase = Literal["queue", "setup", "retry", "test", "early_failure", "publish"]


@dataclass(frozen=True)
class Timing:
    """Seconds for each phase of a job: a number, a range to draw from, or a function of the job's inputs.

    A phase of `math.inf` lasts until `Job.proceed` is called.
    """

    queue: Seconds = 0.02  # waiting for an executor
    setup: Seconds = 0.05  # on the executor, before the first try for a testbed
    retry: Seconds = 0.5  # between tries while no testbed is free
    test: Seconds = 0.5  # on the testbed
    publish: Seconds = 0.05  # from the release until GitHub reports the run completed
    seed: int = 0
    early_failure: Seconds = 0.05  # on a bad machine or with a broken build, in place of `test`

    def of(self, phase: Phase, inputs: Inputs) -> float:
        """The same inputs take the same time, so that two managers can be given the same work."""
        seconds: Seconds = getattr(self, phase)
        if callable(seconds):
            return seconds(inputs)
        if isinstance(seconds, tuple):
            return random.Random(repr((self.seed, phase, sorted(inputs.items())))).uniform(*seconds)
        return seconds


class Build(enum.Enum):
    """The state of the software under test."""

    GOOD = enum.auto()
    MISSING = enum.auto()  # a job fails before it reserves
    BROKEN = enum.auto()  # a job fails early, on its testbed


class Fate(enum.Flag):
    """What becomes of a job. Fates combine: `Fate.NEVER_RESERVES | Fate.IGNORES_CANCEL`."""

    PASSES = 0
    FAILS = enum.auto()
    CANCELLED = enum.auto()  # by somebody else, on its testbed
    KILLED = enum.auto()  # its reservation stays behind
    ODD = enum.auto()  # shows a status, and ends with a conclusion, that GitHub does not document
    HELD = enum.auto()  # stays on its testbed until it is told to end
    NEVER_RESERVES = enum.auto()  # stays in progress without reaching a testbed
    IGNORES_CANCEL = enum.auto()  # but obeys force-cancel
    UNCANCELLABLE = enum.auto()
    RUNNER_LOST = enum.auto()  # at the end of its set-up
    STARTUP_FAILURE = enum.auto()
    TIMES_OUT = enum.auto()  # when its tests would have ended
    RELEASES_EARLY = enum.auto()  # removes the reservation of a testbed that it was given

    @property
    def conclusion(self) -> str:
        """What GitHub reports when the job is left to run its course."""
        return next((conclusion for fate, conclusion in _CONCLUSIONS.items() if fate in self), "success")


_CONCLUSIONS = {Fate.CANCELLED: "cancelled", Fate.FAILS: "failure", Fate.KILLED: "failure", Fate.ODD: "evaporated"}
ODD_STATUS = "recalibrating"
