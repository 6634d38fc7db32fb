"""Reads runs back from a JSON export: HFR's own, or that of CSIT's tool."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from hfr_celery.config.workflow_file import ID_INPUTS
from hfr_celery.core.campaigns.admitting import Exported
from hfr_celery.core.campaigns.naming import campaign_name
from hfr_celery.core.model.attempts import Attempt, Stage, WorkflowRun
from hfr_celery.core.model.no_results import NoResult
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Conclusion, Event, Exclusion, Run, State
from hfr_celery.core.model.specs import Spec, StageName
from hfr_celery.core.model.verdicts import Verdict, of_conclusion
from hfr_celery.errors import Fault, InputError


class _Conf(Struct):
    workflow: str
    inputs: dict[str, Any]
    name: str
    ref: str


class _Testbed(Struct):
    name: str = ""


class _Data(Struct):
    hfr_status: str
    hfr_id: str | None = None
    hfr_conclusion: str | None = None
    hfr_duration: str | int | None = None
    gha_data: dict[str, Any] | None = None
    nr_of_runs: int = 0


class _Event(Struct, rename={"source": "from", "target": "to"}):
    at: datetime
    source: State | None
    target: State
    reason: str
    hfr_id: str = ""


class _Record(Struct):
    node: str
    conf: _Conf
    data: _Data
    tb: _Testbed | None = None
    prio: int = 5
    number: int | None = None  # CSIT's tool has none
    campaign: str = ""
    excluded: Exclusion | None = None
    other_values: tuple[str, ...] = ()
    params: dict[str, str] = field(default_factory=dict)
    steps_digest: str = ""
    verdict: Verdict | None = None
    no_result: NoResult | None = None
    planned_inputs: dict[str, str] | None = None
    history: list[_Event] = field(default_factory=list)


def restore(path: Path, policy: Policy, now: float) -> list[Exported]:
    """Each campaign in it."""
    try:
        records = msgspec.json.decode(path.read_bytes(), type=list[_Record], strict=False)
        by_campaign = defaultdict(list)
        for record in records:
            by_campaign[_campaign_of(record)].append(record)
        return [_exported(name, own, policy, now) for name, own in by_campaign.items()]
    except (OSError, ValueError, RecursionError) as error:
        advice = "mend it, or move it away to start from nothing"
        raise InputError(
            Fault(str(path), None, f"keep_old_oper_data cannot read this export ({error}); {advice}")
        ) from None


def _campaign_of(record: _Record) -> str | None:
    """None in an export of CSIT's tool, and empty in one of HFR's that names no campaign."""
    return None if record.number is None else record.campaign and campaign_name(record.campaign)


def _exported(name: str | None, records: list[_Record], policy: Policy, now: float) -> Exported:
    finished = [record.data.hfr_status == State.FINISHED for record in records]
    kept = (
        record for record, is_finished in zip(records, finished, strict=True) if is_finished or _is_on_github(record)
    )
    work = {_spec(record).full_identity for record in records if not record.excluded}
    queued = [_run(record, policy, now) for record in records if record.data.hfr_status == State.QUEUED]
    known_until = max((event.at.timestamp() for record in records for event in record.history[-1:]), default=0.0)
    return Exported(name, [_run(record, policy, now) for record in kept], work, all(finished), queued, known_until)


def _is_on_github(record: _Record) -> bool:
    return bool(
        record.data.hfr_status in (State.STARTED, State.RUNNING) and record.conf.workflow and record.data.hfr_id
    )


def _inputs(record: _Record) -> tuple[dict[str, str], str]:
    """As they were sent, and the name of the one that carried the hfr_id."""
    sent = record.conf.inputs
    ids = [key for key, value in sent.items() if key in ID_INPUTS or (value and value == record.data.hfr_id)]
    return {key: str(value) for key, value in sent.items() if key not in ids}, next(iter(ids), "")


def _spec(record: _Record) -> Spec:
    conf, inputs = record.conf, record.planned_inputs or _inputs(record)[0]
    return Spec(
        record.node, conf.name, conf.workflow, conf.ref, inputs, params=record.params, recipe=record.steps_digest
    )


def _run(record: _Record, policy: Policy, now: float) -> Run:
    data = record.data
    run = Run(
        record.number or 0,
        _spec(record),
        record.prio,
        State(data.hfr_status),
        nr_of_runs=data.nr_of_runs,
        excluded=record.excluded,
        other_values=record.other_values,
    )
    run.history = [Event(e.at.timestamp(), e.source, e.target, e.reason, e.hfr_id) for e in record.history]
    if run.state is State.FINISHED:
        run.conclusion, run.dropped = Conclusion(data.hfr_conclusion or Conclusion.SUCCESS), not data.hfr_id
    if data.hfr_id:
        attempt = _attempt(record, run, policy, now)
        inputs, attempt.id_input = _inputs(record)
        attempt.late_inputs = inputs if record.planned_inputs else {}
        run.attempts.append(attempt)
    run.history.append(Event(now, run.state, run.state, "restored from the JSON export"))
    return run


def _attempt(record: _Record, run: Run, policy: Policy, now: float) -> Attempt:
    data = record.data
    lasted = sum(int(part) * 60**place for place, part in enumerate(reversed(str(data.hfr_duration or 0).split(":"))))
    started_at = next((event.at for event in run.history if event.hfr_id == data.hfr_id), now - lasted)
    attempt = Attempt(data.hfr_id or "", started_at, testbed=record.tb.name if record.tb else "")
    attempt.sent_at = started_at if record.conf.workflow else None
    attempt.github = msgspec.convert(data.gha_data, WorkflowRun) if data.gha_data else None
    if run.state is State.FINISHED:
        conclusion = attempt.github and attempt.github.conclusion
        attempt.ended_at = started_at + lasted
        attempt.is_dead = bool(attempt.github and attempt.github.is_completed)
        attempt.verdict = record.verdict or of_conclusion(conclusion or None, policy.verdict_on_error)
        attempt.no_result = record.no_result
        if run.spec.is_experiment:
            attempt.stages[StageName.EXPERIMENT] = Stage(started_at, ended_at=attempt.ended_at)
    return attempt
