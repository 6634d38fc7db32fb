"""One start of one step: what it can see and do, and how it ended."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from hfr_celery.config.settings import LogLevel
from hfr_celery.config.steps import Step
from hfr_celery.config.validation import problems
from hfr_celery.core.model.verdicts import Verdict, worst
from hfr_celery.core.templating.expansion import Scope, expand_text, map_text, placeholders
from hfr_celery.core.templating.secrecy import secret_values
from hfr_celery.steps.base import AbortError, CommonParameters, Parameters, SoftError, StoppedError
from hfr_celery.steps.execution import Execution
from hfr_celery.steps.logbook import MAX_STEP_LOG, Transcript
from hfr_celery.steps.registry import step_type

P = TypeVar("P", bound=Parameters)

MAX_VALUE = 4 * 2**20  # characters; a loop that doubles a value must not fill the memory


class Context:
    def __init__(
        self, execution: Execution, step: Step, label: str, variables: Mapping[str, object], previous: Transcript
    ) -> None:
        self.execution, self.job = execution, execution.job
        self.step, self.label = step, label
        self.scope = Scope(variables, self.job.params, execution.published)
        self.previous = previous  # what the step before this one logged
        self.transcript = Transcript()
        self.published: dict[str, object] = {}  # whoever started the step makes these visible
        self.verdict = Verdict.NOT_SET
        self.stop = self.job.cancel  # set when the step should end early
        self.skipped = self.stop.is_set()  # unless it turns out to have NoStop
        self.aborted = False
        self._room_in_log = MAX_STEP_LOG

    def log(self, text: str, level: LogLevel = LogLevel.INFO, prefix: str = "") -> None:
        """Log the step's output, which the next step can search. `prefix` goes before each line."""
        self.transcript.add(prefix, text)
        if self._room_in_log >= 0:
            self._room_in_log -= self.execution.logbook.write(level, self.label, text, prefix)
            if self._room_in_log < 0:
                self.remark(f"this step has logged {MAX_STEP_LOG >> 20} MB; the rest is left out", LogLevel.WARNING)

    def remark(self, text: str, level: LogLevel = LogLevel.INFO) -> None:
        """Log something about the step, which the next step's patterns must not take for its output."""
        self.execution.logbook.write(level, self.label, text)

    def publish(self, key: str, value: object) -> None:
        if len(str(value)) > MAX_VALUE:
            raise AbortError(f"the value for '{key}' is larger than the limit of {MAX_VALUE >> 20} MB")
        self.hide_secrets_in({key: value})
        self.published[key] = map_text(value, str)

    def hide_secrets_in(self, value: object) -> None:
        self.execution.logbook.hide(secret_values(value))

    def upgrade(self, verdict: Verdict) -> None:
        self.verdict = worst((self.verdict, verdict))

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise StoppedError

    def wait(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise StoppedError

    def parameters(self, model: type[P]) -> P:
        """The step's `Config`, expanded with what has been published by now."""
        return _converted(model, self._expanded_config())

    def run(self) -> None:
        """Run the step, unless the run is cancelled. Whatever goes wrong becomes its verdict."""
        on_error = self.job.settings.verdict_on_error
        try:
            config = self._expanded_config()
            common = _converted(CommonParameters, config)
            on_error = common.verdict_on_error or on_error
            self.stop = self.job.kill if common.no_stop else self.job.cancel
            self.skipped = self.stop.is_set()
            if not self.skipped:
                self._start(config)
        except StoppedError:
            self.remark("stopped, because the run was cancelled", LogLevel.WARNING)
            self.upgrade(Verdict.CANCEL)
        except Exception as error:
            self._failed(error, on_error)
        if self.verdict is not Verdict.NOT_SET:
            self.remark(f"verdict {self.verdict}")

    def _start(self, config: dict[str, Any]) -> None:
        kind = step_type(self.step.task)
        for key in kind.unknown_keys(config):
            self.execution.warn_once(self.label, f"{self.step.task} has no parameter '{key}'; it is ignored")
        _converted(kind, config).run(self)

    def _failed(self, error: Exception, verdict: Verdict) -> None:
        worded = isinstance(error, SoftError | AbortError)
        cause = str(error) if worded else f"{type(error).__name__}: {error}"
        self.transcript.add("", cause)
        self.remark(cause, LogLevel.ERROR)  # even if the step's own output has filled its share of the log
        self.upgrade(verdict)
        if not isinstance(error, SoftError):
            self.aborted = True
            self.published.clear()

    def _expanded_config(self) -> dict[str, Any]:
        config: dict[str, Any] = map_text(self.step.config, self._expanded)
        self.hide_secrets_in(config)
        return config

    def _expanded(self, text: str) -> str:
        if "@" not in text:
            return text
        expanded = expand_text(text, self.scope)
        for unknown in placeholders("\n".join(expanded.written)) if "@{" in expanded else ():
            self.execution.warn_once(self.label, f"@{{{unknown.key}}} is not a variable here, and stays as written")
        return expanded


def _converted(model: type[P], config: dict[str, Any]) -> P:
    try:
        return model.model_validate(config)
    except ValidationError as error:
        raise AbortError("; ".join(cause for _, cause in problems(model, error))) from None
