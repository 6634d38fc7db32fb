"""Steps that need nothing outside the run."""

from typing import Any

from pydantic import ConfigDict

from hfr_celery.config.settings import LogLevel
from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError, SoftError
from hfr_celery.steps.expressions import evaluate
from hfr_celery.steps.parameters import Template, Text

_SEVERITIES = [level for level in LogLevel if level is not LogLevel.NOTSET]
_MAX_DELAY = 10**9  # seconds; beyond it, the system's timers overflow


class Message(StepType):
    """Logs a text."""

    message: Template
    severity: Text = "INFO"

    def run(self, context: Context) -> None:
        if self.severity.upper() not in _SEVERITIES:
            raise AbortError(f"'Severity' is '{self.severity}', and should be one of {', '.join(_SEVERITIES)}")
        text = str(self.message)
        context.execution.keep_message(context.label, text)
        context.log(text, LogLevel(self.severity.upper()))


class Dummy(StepType):
    """Logs its parameters."""

    model_config = ConfigDict(extra="allow")

    def run(self, context: Context) -> None:
        context.log(str(self.model_extra))


class Delay(StepType):
    """Waits whole seconds."""

    time: Any = 60  # checked in `run`, since a bad time is only a soft error

    def run(self, context: Context) -> None:
        try:
            seconds = int(self.time)
        except (OverflowError, TypeError, ValueError):
            raise SoftError(f"'Time' is '{self.time}', and should be a whole number of seconds") from None
        if seconds < 0:
            raise SoftError(f"'Time' is {seconds}, and cannot be negative")
        context.remark(f"waiting for {seconds} s")
        context.wait(min(seconds, _MAX_DELAY))


class Publish(StepType):
    """Publishes each of its parameters."""

    model_config = ConfigDict(extra="allow")

    def run(self, context: Context) -> None:
        for key, value in (self.model_extra or {}).items():
            context.publish(key, value)


class Evaluate(StepType):
    """Publishes the result of an expression, as text."""

    key: Text
    expression: Template

    def run(self, context: Context) -> None:
        context.publish(self.key, str(evaluate(self.expression)))
