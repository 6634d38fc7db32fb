"""Gathers what a report tells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from hfr_celery.core.findings.rows import JobTests
from hfr_celery.core.findings.sign_off import sign_off
from hfr_celery.core.forecast.usage import Use
from hfr_celery.core.labels import label, unnamed_inputs
from hfr_celery.core.model.jobs import jobs_of
from hfr_celery.core.model.runs import Exclusion, Run, State
from hfr_celery.core.model.views import run_view
from hfr_celery.core.phrases import counted
from hfr_celery.exports import phrases
from hfr_celery.exports.reports.content import Aside, MachineUse, Report, ReportedRun, Try
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries import timeline
from hfr_celery.service.queries.campaigns import CampaignReader
from hfr_celery.service.queries.findings import JobReader, excuses_for

_EXCLUSIONS = {
    Exclusion.WITHDRAWN: "withdrawn from the plan",
    Exclusion.SUPERSEDED: "superseded: it ran with an earlier value",
}


def report(
    context: ServiceContext,
    reader: CampaignReader,
    runs: Iterable[Run] | None = None,
    *,
    against: CampaignReader | None = None,
    waivers: Path | None = None,
) -> Report:
    """`runs` are the campaign's, for a caller that has them at hand."""
    conditions, use = context.store.control.conditions(), timeline.machine_use(context, reader.campaign)
    machines = []
    for machine, stretches in use.lanes.items():
        seconds: dict[Use, float] = defaultdict(float)
        for stretch in stretches:
            seconds[stretch.use] += stretch.end - stretch.start
        machines.append(MachineUse(use.testbeds[machine], seconds))
    runs, job_reader = list(reader.runs() if runs is None else runs), JobReader(context.environment.state_dir)
    jobs = job_reader.jobs(runs)
    earlier = (against.campaign.name, job_reader.jobs(against.runs())) if against else None
    signed = sign_off(jobs, excuses_for(context, reader.campaign, waivers), earlier)
    reported = [run for tested in jobs for run in _reported_runs(tested, conditions.policy.log_url)]
    reported.sort(key=lambda run: run.view.number)
    verdict = reader.tally().verdict
    return Report(conditions.now, reader.campaign, verdict, reported, machines, signed, _withdrawn(runs))


def _withdrawn(runs: list[Run]) -> list[Aside]:
    return [
        Aside(run.number, phrases.job(job.label, job.node), _EXCLUSIONS[run.excluded])
        for job in (jobs_of(runs) if any(run.excluded for run in runs) else ())
        for run in job.runs
        if run.excluded
    ]


def _reported_runs(tested: JobTests, log_base: str) -> Iterator[ReportedRun]:
    failed = {repeat.run: list(repeat.sheet.failed) for repeat in tested.findings.repeats}
    return (_reported(run, tested.job.label, failed.get(run.number, []), log_base) for run in tested.job.runs)


def _reported(run: Run, job: str, failed_tests: list[str], log_base: str) -> ReportedRun:
    earlier = [
        Try(
            attempt.hfr_id,
            attempt.overall_verdict,
            attempt.github.html_url if attempt.github else None,
            attempt.testbed,
            attempt.no_result.reason if attempt.no_result else "",
        )
        for attempt in run.attempts
        if attempt is not run.deciding_attempt
    ]
    inputs = label(unnamed_inputs(run.spec))
    planned_as = f"{run.spec.name} [{inputs}]" if inputs else run.spec.name
    cause = _cause(run) if run.verdict.is_bad else ""
    if cause and failed_tests:
        cause += f"; {counted(len(failed_tests), 'test')} failed: {phrases.some(failed_tests, 1)}"
    return ReportedRun(
        run_view(run, log_base), cause, earlier, planned_as, job, run.test_counts, failed_tests, run.has_result
    )


def _cause(run: Run) -> str:
    """The steps that failed, and the reason for which its work ended."""
    stages = run.deciding_attempt.stages if run.deciding_attempt else {}
    steps = [
        f"{name} step {label}: {verdict}"
        for name, stage in stages.items()
        for label, verdict in stage.steps
        if verdict.is_bad
    ]
    if run.no_result:
        return "; ".join([f"no result: {run.no_result.reason}", *steps])
    moves = [event for event in run.history if event.source != event.target]
    if run.dropped and run.earlier:  # the moves of the retry that never ran do not say why it failed
        ends = (n for n, e in enumerate(moves, 1) if (e.target, e.hfr_id) == (State.FINISHED, run.earlier.hfr_id))
        moves = moves[: next(ends, 0)]
    # A cancelled run's last move only says why it does not run again.
    ending = moves[-2:] if moves and moves[-1].source is State.CANCELED else moves[-1:]
    return "; ".join([*(event.reason for event in ending), *steps])
