"""A gate is a plan entry with an `id`. The runs that need it start only when all of its runs have passed."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum

from msgspec import Struct

from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.verdicts import Verdict


class Standing(StrEnum):
    """How one of a gate's runs stands."""

    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


class GateState(StrEnum):
    WAITING = "waiting"
    PASSED = "passed"
    FAILED = "failed"
    OVERRIDDEN = "overridden"  # the operator opened it


class Gate(Struct):
    campaign: str
    id: str
    state: GateState
    pending: int
    passed: int
    failed: int

    @property
    def is_open(self) -> bool:
        return self.state in (GateState.PASSED, GateState.OVERRIDDEN)


GateKey = tuple[str, str]  # a campaign's name, and an id
Gates = Mapping[GateKey, Gate]


def standing_of(run: Run) -> Standing | None:
    """None unless the run is part of a gate. Its `after` steps can still fail it, so they are waited for."""
    if not run.spec.gate or run.excluded:
        return None
    if run.state is not State.FINISHED or run.is_active:
        return Standing.PENDING
    return Standing.PASSED if run.verdict.severity <= Verdict.PASS.severity else Standing.FAILED


def has_just_passed(before: Run, after: Run) -> bool:
    return standing_of(after) is Standing.PASSED and standing_of(before) is not Standing.PASSED


def gate_of(campaign: Campaign, gate_id: str, counts: Counter[str]) -> Gate:
    pending, passed, failed = (counts[standing] for standing in Standing)
    if not (pending or failed):
        state = GateState.PASSED
    elif gate_id in campaign.overridden_gates:
        state = GateState.OVERRIDDEN
    else:
        state = GateState.FAILED if failed else GateState.WAITING
    return Gate(campaign.name, gate_id, state, pending, passed, failed)


def closed(gates: Gates, campaign: str, needs: Iterable[str]) -> list[Gate]:
    """Those of the needed gates that hold a run back."""
    return [gate for gate_id in needs if (gate := gates.get((campaign, gate_id))) and not gate.is_open]
