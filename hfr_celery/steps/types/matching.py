"""Steps that draw values and verdicts from text."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError

from hfr_celery.config.settings import LogLevel
from hfr_celery.config.validation import VerdictName
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError, SoftError
from hfr_celery.steps.logbook import MAX_TRANSCRIPT
from hfr_celery.steps.output import MAX_LINE
from hfr_celery.steps.parameters import Text
from hfr_celery.steps.patterns import Pattern

_VERDICT: TypeAdapter[Verdict] = TypeAdapter(VerdictName)


class _PublishFromLines(StepType):
    pattern: Text
    groups: list[tuple[NonNegativeInt, Text]] = Field(default_factory=list, alias="Keys")
    verdict_on_match: VerdictName = Verdict.NOT_SET
    verdict_on_no_match: VerdictName = Verdict.NOT_SET

    def search(self, context: Context, lines: Iterable[str]) -> None:
        pattern = Pattern(self.pattern)
        if beyond := [number for number, _ in self.groups if number > pattern.groups]:
            raise AbortError(f"'Keys' asks for group {beyond[0]}, and 'Pattern' has {pattern.groups}")
        last = None
        for line in lines:
            context.check_stop()
            last = pattern.match(line) or last
        context.upgrade(self.verdict_on_match if last else self.verdict_on_no_match)
        if context.verdict.is_bad:
            context.remark(f"this line matches: {last[0]}" if last else f"no line matches {self.pattern}")
        if last:
            for number, key in self.groups:
                context.publish(key, last[number])


class PublishFromFile(_PublishFromLines):
    """Publishes parts of the last line of a file that matches a pattern."""

    path: Text

    def run(self, context: Context) -> None:
        self.search(context, self._lines())

    def _lines(self) -> Iterator[str]:
        try:
            with Path(self.path).open(encoding="utf-8-sig", errors="replace") as file:
                while line := file.readline(MAX_LINE):
                    yield line.removesuffix("\n")
        except OSError as error:
            raise AbortError(f"cannot read {self.path}: {error.strerror}") from None


class PublishFromPreviousTaskLog(_PublishFromLines):
    """Publishes parts of the last line that the previous step logged and that matches a pattern."""

    def run(self, context: Context) -> None:
        if not context.previous.complete:
            context.remark(f"only the last {MAX_TRANSCRIPT >> 20} MB of that log are searched", LogLevel.WARNING)
        self.search(context, context.previous.lines())


class UpgradeVerdict(StepType):
    """Takes its verdict from a published value."""

    key: Text
    pattern: Text | None = None
    # The verdicts' names are checked in `run`, since a bad name is only a soft error.
    verdict_on_missing: Text = Verdict.NOT_SET
    verdict_on_match: Text = Verdict.NOT_SET
    verdict_on_no_match: Text = Verdict.NOT_SET

    def run(self, context: Context) -> None:
        on_missing, on_match, on_no_match = map(
            _verdict, (self.verdict_on_missing, self.verdict_on_match, self.verdict_on_no_match)
        )
        published = context.scope.published
        if self.key not in published:
            context.warn_of_missing(self.key, is_expected="verdict_on_missing" in self.model_fields_set)
            context.upgrade(on_missing)
        elif self.pattern is None or Pattern(self.pattern).match(str(published[self.key])):
            context.upgrade(on_match)
        else:
            context.upgrade(on_no_match)
        if context.verdict.is_bad:
            context.remark(f"'{self.key}' is {repr(str(published[self.key])) if self.key in published else 'missing'}")


def _verdict(name: str) -> Verdict:
    try:
        return _VERDICT.validate_python(name)
    except ValidationError:
        raise SoftError(f"'{name}' is not a verdict; they are {', '.join(Verdict)}") from None
