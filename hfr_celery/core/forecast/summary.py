"""A forecast's answer."""

from enum import StrEnum

from hfr_celery.core.model.records import Record

ALL = ""  # stands for the campaigns together, among forecasts by campaign


class DeadlineState(StrEnum):
    UNKNOWN = "unknown"  # some runs have no duration to go by, or are behind a failed gate
    WILL_BE_MET = "will_be_met"
    AT_RISK = "at_risk"  # the expected finish is before it, and the end of the range is not
    WILL_BE_MISSED = "will_be_missed"
    WAS_MET = "was_met"
    WAS_MISSED = "was_missed"


class NodeForecast(Record, omit_defaults=False):
    node: str
    remaining: int
    unknown: int  # runs with no duration to go by
    unserved: int  # runs that no usable machine fits, or that are behind a failed gate
    not_before: float | None  # the end of the runs that could be timed
    earliest: float | None = None  # these two are the range around `finish_at`, and None whenever that is
    latest: float | None = None
    too_long: int = 0  # unserved runs that fit no gap between the node's quiet windows

    @property
    def finish_at(self) -> float | None:
        return None if self.unknown or self.unserved else self.not_before


class CampaignForecast(Record, omit_defaults=False):
    made_at: float
    nodes: list[NodeForecast]
    deadline: float | None
    assumptions: list[str]
    finished_at: float | None = None  # once the campaign is over
    failed_gates: tuple[str, ...] = ()  # those that hold runs back
    paused: int = 0  # runs that are counted although they start only once somebody resumes them

    @property
    def bottleneck(self) -> NodeForecast | None:
        """The node that ends last."""
        timed = (node for node in self.nodes if node.unserved or node.not_before is not None)
        return max(timed, key=lambda node: (node.unserved > 0, node.not_before or 0), default=None)

    @property
    def not_before(self) -> float | None:
        return max((node.not_before for node in self.nodes if node.not_before is not None), default=None)

    @property
    def finish_at(self) -> float | None:
        return None if any(node.finish_at is None for node in self.nodes) else self.not_before

    @property
    def earliest(self) -> float | None:
        return self.finish_at and max(node.earliest or node.not_before or 0 for node in self.nodes)

    @property
    def latest(self) -> float | None:
        return self.finish_at and max(node.latest or node.not_before or 0 for node in self.nodes)

    @property
    def deadline_state(self) -> DeadlineState | None:
        if (deadline := self.deadline) is None:
            return None
        if (self.finished_at or self.made_at) > deadline:
            return DeadlineState.WAS_MISSED
        if self.finished_at:
            return DeadlineState.WAS_MET
        if (self.not_before or 0) > deadline or (any(node.unserved for node in self.nodes) and not self.failed_gates):
            return DeadlineState.WILL_BE_MISSED
        if self.nodes and self.finish_at is None:
            return DeadlineState.UNKNOWN
        return DeadlineState.AT_RISK if (self.latest or 0) > deadline else DeadlineState.WILL_BE_MET

    @property
    def misses_deadline(self) -> bool:
        return self.deadline_state in (DeadlineState.WILL_BE_MISSED, DeadlineState.WAS_MISSED)
