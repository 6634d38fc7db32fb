"""A forecast's answer."""

from hfr_celery.core.model.records import Record

ALL = ""  # stands for the campaigns together, among forecasts by campaign


class NodeForecast(Record, omit_defaults=False):
    node: str
    remaining: int
    unknown: int  # runs with no duration to go by
    unserved: int  # runs that no usable machine fits, or that are behind a failed gate
    not_before: float | None  # the end of the runs that could be timed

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
    def misses_deadline(self) -> bool:
        if self.deadline is None:
            return False
        end = self.finished_at or max(self.not_before or 0, self.made_at)
        return end > self.deadline or any(node.unserved for node in self.nodes)
