"""What the rules about attempts without a result look at."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.blocking.streaks import Streaks
from hfr_celery.core.forecast.usual_time import Experience
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec


class Situation(Protocol):
    """The methods load what they give, so that a healthy lab pays for none of it."""

    conditions: Conditions
    streaks: Streaks  # changed in place

    def run(self, number: int) -> Run | None:
        """To be changed in place."""

    def doubtful(self, node: str, shorter_than: float) -> list[Run]:
        """The finished runs whose failure was taken for a result on a guess. They too are changed in place."""

    def under_way(self) -> Sequence[Run]: ...

    def waiting(self) -> Sequence[Run]:
        """Runs from the front of each queue that only a brake could keep from starting, most urgent first."""

    def experience(self, spec: Spec) -> Experience: ...

    def machines(self, node: str) -> Mapping[str, Machine]: ...

    def hold_on(self, machine: str) -> Hold | None: ...

    def set_hold(self, machine: str, hold: Hold | None) -> None:
        """Make or end an automatic hold."""
