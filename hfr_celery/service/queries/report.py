"""Gathers what a report tells."""

from collections import defaultdict
from collections.abc import Iterable

from hfr_celery import wording
from hfr_celery.core.forecast.usage import Use
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.views import run_view
from hfr_celery.errors import HfrError
from hfr_celery.exports.reports.content import MachineUse, Report, ReportedRun, Try
from hfr_celery.service.queries import timeline
from hfr_celery.store.connection import Store


def report(store: Store, runs: Iterable[Run]) -> Report:
    if not (campaign := store.campaigns.current()):
        raise HfrError("there is no campaign to report on; `hfr run` or `hfr submit` starts one")
    conditions, lab = store.control.conditions(), store.lab.layout()
    machines = []
    for machine, stretches in timeline.past(store, campaign.started_at, campaign.finished_at or conditions.now).items():
        seconds: dict[Use, float] = defaultdict(float)
        for stretch in stretches:
            seconds[stretch.use] += stretch.end - stretch.start
        machines.append(MachineUse([testbed.name for testbed in lab.on_machine.get(machine, ())], seconds))
    reported = [_reported(run, conditions.policy.log_url) for run in runs]
    return Report(conditions.now, campaign, store.runs.tally().verdict, reported, machines)


def _reported(run: Run, log_base: str) -> ReportedRun:
    earlier = [
        Try(attempt.hfr_id, attempt.overall_verdict, attempt.github.html_url if attempt.github else None)
        for attempt in run.attempts
        if attempt is not run.deciding_attempt
    ]
    inputs = wording.distinguishing_inputs(run.spec.name, run.spec.inputs)
    planned_as = f"{run.spec.name} [{inputs}]" if inputs else run.spec.name
    return ReportedRun(run_view(run, log_base), _cause(run) if run.verdict.is_bad else "", earlier, planned_as)


def _cause(run: Run) -> str:
    """The steps that failed, and the reason for which its work ended."""
    stages = run.deciding_attempt.stages if run.deciding_attempt else {}
    steps = [
        f"{name} step {label}: {verdict}"
        for name, stage in stages.items()
        for label, verdict in stage.steps
        if verdict.is_bad
    ]
    moves = [event for event in run.history if event.source != event.target]
    # A cancelled run's last move only says why it does not run again.
    ending = moves[-2:] if moves and moves[-1].source is State.CANCELED else moves[-1:]
    return "; ".join([*(event.reason for event in ending), *steps])
