"""A campaign, and the figures that sum it up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec import Struct, field

from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.verdicts import Verdict, worst

PAUSED, ACTIVE = "paused", "active"
NO_RESULT, OTHER_VALUES = "no-result", "other-values"


class Campaign(Record):
    id: str  # random; unlike a name, it is never used again
    started_at: float
    finished_at: float | None = None
    plans: list[str] = field(default_factory=list)  # fingerprints of the plans in it
    deadline: float | None = None
    has_steps: bool = False
    name: str = ""
    is_named: bool = False  # by the user
    source: str = ""  # the plan that began it, or that was applied last
    terms: dict[str, str] = field(default_factory=dict)  # by fingerprint; see PlanSummary
    params: dict[str, str] = field(default_factory=dict)  # with secrets masked
    constants: dict[str, str] = field(default_factory=dict)  # the inputs that have one value throughout that plan
    past_constants: dict[str, list[str]] = field(default_factory=dict)  # all values of those that have changed
    overridden_gates: list[str] = field(default_factory=list)
    applying_since: float | None = None  # set while `hfr apply` is at work; none of its runs starts meanwhile
    loaded_at: float | None = None  # when it last came back from the archive

    @property
    def is_over(self) -> bool:
        return self.finished_at is not None and self.applying_since is None


class Wanted(Record, array_like=True):
    """A run that a plan asks for."""

    spec: Spec
    prio: int


class PlanSummary(Struct):
    """What a campaign notes of a plan."""

    source: str
    fingerprint: str  # a digest of its work; empty for runs that are no plan
    terms: str  # a digest of the rest: its priorities, gates, estimates and deadline
    params: dict[str, str]
    deadline: float | None
    has_steps: bool
    constants: dict[str, str] = field(default_factory=dict)


def labels_of(run: Run) -> list[str]:
    """The counts of its campaign that a run adds to. An excluded one adds to no state and no verdict."""
    labels = [ACTIVE] if run.is_active else []
    if run.excluded:
        return [*labels, run.excluded]
    return [
        *labels,
        run.state,
        *([run.verdict] if run.state is State.FINISHED else []),
        *([PAUSED] if run.paused else []),
        *([NO_RESULT] if lacks_result(run) else []),
        *([OTHER_VALUES] if run.other_values and run.state is State.FINISHED else []),
    ]


def lacks_result(run: Run) -> bool:
    """It has finished without one, and HFR will not repeat it."""
    return run.no_result is not None and not (run.excluded or run.needs_assessment)


@dataclass(frozen=True)
class Tally:
    by_node: dict[str, Counter[str]]

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Tally":
        by_node: dict[str, Counter[str]] = defaultdict(Counter)
        for run in runs:
            by_node[run.spec.node].update(labels_of(run))
        return cls.from_counts(by_node)

    @classmethod
    def from_counts(cls, *parts: Mapping[str, Mapping[str, int]]) -> "Tally":
        """Adds up counts by node and label."""
        by_node: dict[str, Counter[str]] = defaultdict(Counter)
        for node, counts in (item for part in parts for item in part.items()):
            by_node[node].update(counts)
        return cls(dict(sorted(by_node.items())))

    @property
    def overall(self) -> Counter[str]:
        overall: Counter[str] = Counter()
        for counts in self.by_node.values():
            overall.update(counts)
        return +overall

    @property
    def total(self) -> int:
        overall = self.overall
        return sum(overall[state] for state in State)

    @property
    def unfinished(self) -> int:
        return self.total - self.overall[State.FINISHED]

    @property
    def verdict(self) -> Verdict:
        overall = self.overall
        return worst(verdict for verdict in Verdict if overall[verdict])


class Progress(Struct):
    total: int
    states: dict[State, int]
    verdicts: dict[Verdict, int]  # of the finished runs

    @classmethod
    def of(cls, counts: Counter[str]) -> "Progress":
        states = {state: counts[state] for state in State}
        return cls(sum(states.values()), states, {verdict: counts[verdict] for verdict in Verdict if counts[verdict]})
