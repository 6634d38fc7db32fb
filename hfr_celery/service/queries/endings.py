"""Why a finished run has not passed, in one sentence."""

from collections.abc import Sequence

from hfr_celery.core.model.runs import Conclusion, Run, State
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.core.model.verdicts import Verdict


def ending(run: Run, failures: Sequence[FailedStep]) -> str | None:
    """`failures` are those of its deciding attempt."""
    attempt = run.deciding_attempt
    if run.state is not State.FINISHED or run.verdict in (Verdict.PASS, Verdict.NOT_SET):
        return None
    if run.no_result:
        return f"It has no result: {run.no_result.reason}."
    if attempt and attempt.stop and run.conclusion is Conclusion.CANCELLED:
        return f"It ended early: {attempt.stop.reason}."
    if not attempt or run.conclusion is not Conclusion.SUCCESS:
        ends = (State.CANCELED,) if run.conclusion is Conclusion.CANCELLED else (State.FINISHED,)
        own = (e for e in run.history if e.target in ends and (not attempt or e.hfr_id == attempt.hfr_id))
        return next((f"It ended early: {e.reason}." for e in reversed(list(own)) if e.source != e.target), None)
    if step := next((step for step in failures if step.verdict is run.verdict), None):
        return f"The step `{step.label}` ended with {step.verdict}."
    if attempt.github and attempt.verdict is run.verdict:
        tests = f"; {attempt.collection.summary}" if attempt.collection else ""
        return f"GitHub reports {attempt.github.conclusion}{tests}."
    return f"Its steps ended with {run.verdict}."
