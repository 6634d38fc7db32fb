"""What a forecast is made from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.blocking.streaks import Streaks
from hfr_celery.core.campaigns.gates import Gates
from hfr_celery.core.forecast.durations import Result
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.holds import Holds
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.runs import Run


@dataclass
class Facts:
    conditions: Conditions
    campaigns: Sequence[Campaign]  # the current ones
    runs: Iterable[Run]  # theirs; read once
    results_of_jobs: Callable[[Collection[str]], Mapping[str, Sequence[Result]]]
    machines: Mapping[str, Machine]
    holds: Holds
    streaks: Streaks = field(default_factory=dict)
    gates: Gates = field(default_factory=dict)
    is_managed: bool = True  # a worker is running


@dataclass(frozen=True)
class WhatIf:
    without_testbeds: Sequence[str] = ()  # by name
    added_to_nodes: Sequence[str] = ()  # one more machine for each
    dropped_prios: Sequence[int] = ()
