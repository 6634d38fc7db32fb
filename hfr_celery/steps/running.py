"""Runs one step, and turns whatever goes wrong into its verdict."""

from typing import Any

from hfr_celery.config.settings import LogLevel
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError, SoftError, StoppedError
from hfr_celery.steps.parameters import CommonParameters, converted
from hfr_celery.steps.registry import step_type


def run_step(context: Context) -> None:
    """Once the run is cancelled, only a step with NoStop is started."""
    job = context.job
    on_error, has_error = job.settings.verdict_on_error, False
    try:
        config = context.expanded_config()
        common = converted(CommonParameters, config)
        on_error = common.verdict_on_error or on_error
        context.stop = job.kill if common.no_stop else job.cancel
        job.check_lease()
        context.skipped = context.stop.is_set()
        if not context.skipped:
            _start(context, config)
    except StoppedError:
        _take_stop(context)
    except Exception as error:
        if job.lease.has_lapsed:  # then the error is only that the step's command was ended
            _take_stop(context)
        else:
            has_error = True
            _take_error(context, error, on_error)
    # A flow that only took over a child's verdict has not failed itself.
    if context.verdict in (Verdict.FAIL, Verdict.ERROR) and (has_error or not context.step.children):
        job.on_failure(FailedStep(context.label, context.step.task, context.verdict, context.output.last_lines()))
    if context.verdict is not Verdict.NOT_SET:
        context.remark(f"verdict {context.verdict}")


def _start(context: Context, config: dict[str, Any]) -> None:
    task = context.step.task
    kind = step_type(task)
    for key in kind.unknown_keys(config):
        context.execution.warn_once(context.label, f"{task} has no parameter '{key}'; it is ignored")
    if context.step.requirements:
        context.execution.warn_once(context.label, "'Requirements' has no effect: HFR reserves only the run's node")
    has_failed = True
    try:
        converted(kind, config).run(context)
        has_failed = context.verdict.is_bad
    finally:
        context.output.write_withheld(has_failed=has_failed)


def _take_stop(context: Context) -> None:
    cause = "its worker's lease has lapsed" if context.job.lease.has_lapsed else "the run was cancelled"
    context.remark(f"stopped, because {cause}", LogLevel.WARNING)
    context.upgrade(Verdict.CANCEL)


def _take_error(context: Context, error: Exception, verdict: Verdict) -> None:
    is_worded = isinstance(error, SoftError | AbortError)
    cause = str(error) if is_worded else f"{type(error).__name__}: {error}"
    context.transcript.add("", cause)
    context.remark(cause, LogLevel.ERROR)
    context.upgrade(verdict)
    if not isinstance(error, SoftError):
        context.aborted = True
        context.published.clear()
