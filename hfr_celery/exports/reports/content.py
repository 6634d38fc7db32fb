"""What a report tells, whatever its format."""

from collections.abc import Sequence
from typing import NamedTuple

from hfr_celery.core.findings.sign_off import SignOff
from hfr_celery.core.forecast.usage import Use
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.collection import Counts
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView


class Try(NamedTuple):
    hfr_id: str
    verdict: Verdict
    url: str | None
    testbed: str = ""
    no_result: str = ""  # why it has none


class ReportedRun(NamedTuple):
    view: RunView
    cause: str  # of a bad verdict
    earlier: list[Try]  # the attempts before the one that stands for it
    planned_as: str = ""  # its name and the inputs that tell it apart, with nothing that an attempt fills in
    job: str = ""  # its job's label
    tests: Counts | None = None
    failed_tests: Sequence[str] = ()
    has_result: bool = False


class Aside(NamedTuple):
    """A run that the sign-off lists by its job and a cause."""

    number: int
    job: str
    why: str


class MachineUse(NamedTuple):
    testbeds: list[str]
    seconds: dict[Use, float]  # for the rest of the campaign it was idle


class Report(NamedTuple):
    made_at: float
    campaign: Campaign
    verdict: Verdict
    runs: list[ReportedRun]
    machines: list[MachineUse]
    sign_off: SignOff
    withdrawn: list[Aside]

    @property
    def seconds(self) -> float:
        return (self.campaign.finished_at or self.made_at) - self.campaign.started_at
