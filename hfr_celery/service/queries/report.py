"""Gathers what a report tells."""

from collections import defaultdict
from collections.abc import Iterable

from hfr_celery import wording
from hfr_celery.core.forecast.usage import Use
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.views import run_view
from hfr_celery.exports.reports.content import MachineUse, Report, ReportedRun, Try
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries import timeline
from hfr_celery.service.queries.campaigns import CampaignReader


def report(context: ServiceContext, reader: CampaignReader, runs: Iterable[Run] | None = None) -> Report:
    """`runs` are the campaign's, for a caller that has them at hand."""
    conditions, use = context.store.control.conditions(), timeline.machine_use(context, reader.campaign)
    machines = []
    for machine, stretches in use.lanes.items():
        seconds: dict[Use, float] = defaultdict(float)
        for stretch in stretches:
            seconds[stretch.use] += stretch.end - stretch.start
        machines.append(MachineUse(use.testbeds[machine], seconds))
    counting = (run for run in (reader.runs() if runs is None else runs) if not run.excluded)
    reported = [_reported(run, conditions.policy.log_url) for run in counting]
    return Report(conditions.now, reader.campaign, reader.tally().verdict, reported, machines)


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
    if run.earlier:  # the moves of the retry that never ran do not say why it failed
        ends = (n for n, e in enumerate(moves, 1) if (e.target, e.hfr_id) == (State.FINISHED, run.earlier.hfr_id))
        moves = moves[: next(ends, 0)]
    # A cancelled run's last move only says why it does not run again.
    ending = moves[-2:] if moves and moves[-1].source is State.CANCELED else moves[-1:]
    return "; ".join([*(event.reason for event in ending), *steps])
