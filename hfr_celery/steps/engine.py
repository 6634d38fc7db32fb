"""Runs a list of steps to its end, and gives its verdict."""

from collections.abc import Sequence
from contextlib import closing

from hfr_celery.config.settings import LogLevel
from hfr_celery.config.steps import Step
from hfr_celery.core.model.verdicts import Verdict, worst
from hfr_celery.steps.context import Context
from hfr_celery.steps.execution import Execution
from hfr_celery.steps.job import StepJob, StepsOutcome
from hfr_celery.steps.logbook import Transcript
from hfr_celery.steps.running import run_step

__all__ = ["StepJob", "StepsOutcome", "execute"]


def execute(steps: Sequence[Step], job: StepJob) -> StepsOutcome:
    """Run `steps` in list order, in the calling thread. No process that they started is left afterwards."""
    variables = {"TapFolder": job.settings.tap.folder, "TapResults": job.settings.tap.results, **job.variables}
    ran: list[tuple[str, Verdict]] = []
    previous, aborted = Transcript(), False
    with closing(Execution(job)) as execution:
        for number, step in enumerate(steps, 1):
            context = Context(execution, step, step.label or f"Task_{number}", variables, previous)
            run_step(context)
            if context.skipped:
                continue
            execution.published.update(context.published)
            ran.append((context.label, context.verdict))
            previous, aborted = context.transcript, context.aborted
            if aborted:
                context.remark("aborted; no further step runs", LogLevel.ERROR)
                break
    verdicts = [verdict for _, verdict in ran] + [Verdict.CANCEL] * job.cancel.is_set()
    messages = [execution.logbook.masked(message) for message in execution.messages]
    secrets = execution.logbook.secrets
    return StepsOutcome(worst(verdicts), aborted, execution.published, secrets, messages, execution.files, ran)
