"""The outcomes of one attempt's tests."""

import zlib
from collections import Counter
from collections.abc import Container, Iterable
from enum import StrEnum
from typing import NamedTuple

from msgspec import field

from hfr_celery.core.model.collection import Counts
from hfr_celery.core.model.records import Record


class Outcome(StrEnum):
    PASSED = "passed"
    RETRIED = "retried"  # it failed, and passed when the test tool tried it again
    FAILED = "failed"
    SKIPPED = "skipped"


class Case(NamedTuple):
    name: str  # on one line
    outcome: Outcome
    message: str = ""


class Sheet(Record):
    """Each mapping gives messages by test. Most questions need no passed test's name, so those stay packed."""

    packed_passes: bytes = b""
    passed_count: int = 0
    retried: dict[str, str] = field(default_factory=dict)  # these are among the passes too
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def counts(self) -> Counts:
        parts = self.passed_count, len(self.failed), len(self.skipped)
        return Counts(sum(parts), *parts)

    def passes(self) -> list[str]:
        return zlib.decompress(self.packed_passes).decode().split("\n") if self.passed_count else []

    def outcome_of(self, test: str, passes: Container[str]) -> tuple[Outcome | None, str]:
        """With its message. `passes` are this sheet's, so that many questions unpack them once."""
        for outcome, messages in (
            (Outcome.FAILED, self.failed),
            (Outcome.SKIPPED, self.skipped),
            (Outcome.RETRIED, self.retried),
        ):
            if test in messages:
                return outcome, messages[test]
        return Outcome.PASSED if test in passes else None, ""


def sheet_of(cases: Iterable[Case]) -> Sheet:
    """Tests that share a name are numbered, so that none hides another's failure."""
    sheet, passes, seen = Sheet(), [], Counter[str]()
    messages = {Outcome.RETRIED: sheet.retried, Outcome.FAILED: sheet.failed, Outcome.SKIPPED: sheet.skipped}
    for written, outcome, message in cases:
        name = written
        while name in seen:
            seen[written] += 1
            name = f"{written} ({seen[written]})"
        seen[name] = 1
        if outcome in (Outcome.PASSED, Outcome.RETRIED):
            passes.append(name)
        if outcome is not Outcome.PASSED:
            messages[outcome][name] = message
    # Sorted, so that repeats with the same passes have the same bytes.
    sheet.packed_passes, sheet.passed_count = zlib.compress("\n".join(sorted(passes)).encode()), len(passes)
    return sheet
