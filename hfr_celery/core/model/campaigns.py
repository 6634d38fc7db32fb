"""A campaign, and the figures that sum it up."""

from collections import Counter
from dataclasses import dataclass

from msgspec import field

from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.verdicts import Verdict, worst

PAUSED = "paused"


class Campaign(Record):
    id: str
    started_at: float
    finished_at: float | None = None
    plans: list[str] = field(default_factory=list)  # fingerprints of the plans in it
    deadline: float | None = None
    has_steps: bool = False


def labels_of(run: Run) -> list[str]:
    """The counts that a run adds to: its state, its verdict once finished, and PAUSED."""
    return [run.state, *([run.verdict] if run.state is State.FINISHED else []), *([PAUSED] if run.paused else [])]


@dataclass(frozen=True)
class Tally:
    by_node: dict[str, Counter[str]]

    @property
    def overall(self) -> Counter[str]:
        return sum(self.by_node.values(), Counter())

    @property
    def total(self) -> int:
        overall = self.overall
        return sum(overall[state] for state in State)

    @property
    def verdict(self) -> Verdict:
        overall = self.overall
        return worst(verdict for verdict in Verdict if overall[verdict])
