"""Everything about one run."""

from collections.abc import Iterable

from msgspec import Struct

from hfr_celery.core.lifecycle.offers import Offer, offers, revision
from hfr_celery.core.model.attempts import Attempt, Stage
from hfr_celery.core.model.no_results import NoResult
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView, log_url, run_view
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries import endings, waiting
from hfr_celery.service.queries.campaigns import CampaignReader, read_campaign


class StageView(Struct):
    name: StageName
    ended: bool
    verdict: Verdict
    steps: list[tuple[str, Verdict]]
    log: list[str]  # its last lines
    log_file: str  # the whole log, on the worker's host
    files: list[str]
    failures: list[FailedStep]  # the first five and the last five, at any depth of flows


class AttemptView(Struct):
    hfr_id: str
    started_at: float
    ended_at: float | None
    testbed: str | None
    verdict: Verdict
    github_id: int | None
    url: str | None
    log_url: str | None
    stages: list[StageView]
    no_result: NoResult | None


class EventView(Struct):
    at: float
    source: State | None
    target: State
    reason: str
    hfr_id: str | None


class JobProgress(Struct):
    runs: int  # the repeats of the run's job
    results: int


class RunDetails(Struct):
    run: RunView
    waiting_for: str | None
    attempts: list[AttemptView]
    history: list[EventView]
    job: JobProgress
    ending: str | None  # why it has finished without passing
    offers: list[Offer]  # the changes that apply to it now
    revision: str  # a change that names this is refused once the run has ended, or was cancelled or queued again


def details(context: ServiceContext, run: Run, runs: Iterable[Run] | None = None) -> RunDetails:
    """`runs` include those of its campaign, for a caller that has them at hand."""
    store, reader = context.store, read_campaign(context, run.campaign)
    conditions = store.control.conditions()
    attempts = [_attempt(reader, run, attempt, conditions.policy.log_url) for attempt in run.attempts]
    history = [EventView(e.at, e.source, e.target, e.reason, e.hfr_id or None) for e in run.history]
    view = run_view(run, conditions.policy.log_url)
    failures = [step for a in attempts if a.hfr_id == view.hfr_id for stage in a.stages for step in stage.failures]
    return RunDetails(
        view,
        waiting.of_run(store, run, conditions),
        attempts,
        history,
        _job(run, reader.runs() if runs is None else runs),
        endings.ending(run, failures),
        offers(run),
        revision(run),
    )


def _job(run: Run, runs: Iterable[Run]) -> JobProgress:
    node, job = run.spec.node, run.spec.job_identity
    near = (other for other in runs if other.spec.node == node and other.campaign == run.campaign)
    repeats = [other for other in near if other.spec.job_identity == job and not other.excluded]
    return JobProgress(len(repeats), sum(repeat.has_result for repeat in repeats))


def _attempt(reader: CampaignReader, run: Run, attempt: Attempt, log_base: str) -> AttemptView:
    github = attempt.github
    return AttemptView(
        *(attempt.hfr_id, attempt.started_at, attempt.ended_at, attempt.testbed or None, attempt.overall_verdict),
        github_id=github.id if github else None,
        url=github.html_url if github else None,
        log_url=log_url(log_base, attempt.name or run.spec.name, attempt),
        stages=[_stage(reader, attempt.hfr_id, name, stage) for name, stage in attempt.stages.items()],
        no_result=attempt.no_result,
    )


def _stage(reader: CampaignReader, hfr_id: str, name: StageName, stage: Stage) -> StageView:
    log, failures = reader.step_log(hfr_id, name)
    return StageView(
        name, stage.ended_at is not None, stage.verdict, stage.steps, log, stage.log_file, stage.files, failures
    )
