"""One start of one step: what it can see and do, and how it ended."""

import time
from collections.abc import Mapping
from typing import Any

from hfr_celery.config.named_secrets import why_missing
from hfr_celery.config.settings import LogLevel
from hfr_celery.config.steps import Step
from hfr_celery.core.model.verdicts import Verdict, worst
from hfr_celery.core.templating.expansion import Placeholder, Scope, expand_text, map_text, placeholders
from hfr_celery.core.templating.secrecy import secret_values
from hfr_celery.steps.errors import AbortError, StoppedError
from hfr_celery.steps.execution import Execution
from hfr_celery.steps.logbook import Transcript
from hfr_celery.steps.missing_keys import missing_key_warning
from hfr_celery.steps.parameters import P, converted
from hfr_celery.steps.step_log import StepLog

MAX_VALUE = 4 * 2**20  # characters; a loop that doubles a value must not fill the memory


class Context:
    """What a step type's `run` is given."""

    def __init__(
        self, execution: Execution, step: Step, label: str, variables: Mapping[str, object], previous: Transcript
    ) -> None:
        self.execution, self.job = execution, execution.job
        self.step, self.label = step, label
        self.scope = Scope(variables, self.job.params, execution.published, execution.named_secrets)
        self.previous = previous  # what the step before this one logged
        self.transcript = Transcript()  # what this step logs, for the step after it
        self.published: dict[str, object] = {}  # the step's values, which later steps see once it has ended
        self.verdict = Verdict.NOT_SET
        self.stop = self.job.cancel  # set when the step should end early
        self.skipped = self.stop.is_set()  # true in a cancelled run, unless the step turns out to have NoStop
        self.aborted = False
        self.output = StepLog(execution.logbook, label)

    def log(self, text: str, level: LogLevel = LogLevel.INFO, prefix: str = "") -> None:
        """Log the step's output, which the next step can search. `prefix` goes before each line."""
        self.transcript.add(prefix, text)
        self.output.write_output(level, text, prefix)

    def remark(self, text: str, level: LogLevel = LogLevel.INFO) -> None:
        """Log something about the step, which the next step's patterns must not take for its output."""
        self.output.write_remark(level, text)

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
        self.job.check_lease()
        if self.stop.is_set():
            raise StoppedError

    def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        self.check_stop()
        while (left := until - time.monotonic()) > 0:
            self.stop.wait(min(left, self.job.lease.seconds_left))
            self.check_stop()

    def parameters(self, model: type[P]) -> P:
        """The step's `Config`, expanded with what has been published by now."""
        return converted(model, self.expanded_config())

    def expanded_config(self) -> dict[str, Any]:
        config: dict[str, Any] = map_text(self.step.config, self._expanded)
        self.hide_secrets_in(config)
        return config

    def warn_of_missing(self, key: str, group: str = "Publish", *, is_expected: bool = False) -> None:
        """Warn that `key` is not among the published values, or the parameters, if it may be a typo."""
        if self.execution.misses_anew(self.step, group, key):
            known, what = (
                (self.scope.params, "parameter") if group == "Params" else (self.scope.published, "published value")
            )
            if warning := missing_key_warning(key, list(known), what, is_expected=is_expected):
                self.remark(warning, LogLevel.WARNING)

    def _expanded(self, text: str) -> str:
        if "@" not in text:
            return text
        for placeholder in placeholders(text):
            if not placeholder.is_known(self.scope):
                self._take_unknown(placeholder)
        return expand_text(text, self.scope)

    def _take_unknown(self, placeholder: Placeholder) -> None:
        group, key = placeholder.group, placeholder.key
        if group is None:
            self.execution.warn_once(self.label, f"@{{{key}}} is not a variable here, and stays as written")
        elif group in ("Params", "Publish"):
            self.warn_of_missing(key, group, is_expected=placeholder.default is not None)
        elif group == "Secret":
            if placeholder.default is None:
                raise AbortError(why_missing(key))
        else:
            self.execution.warn_once(
                self.label, f"there is no group '{group}'; the groups are Params, Publish and Secret"
            )
