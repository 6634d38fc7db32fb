"""The outcomes of one attempt's tests."""

import zlib
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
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
    """Each mapping gives messages by test, and a test that is in none of them passed."""

    total: int
    roster: bytes  # every test's name, sorted and packed; most questions need none of them, and repeats share it
    retried: dict[str, str] = field(default_factory=dict)  # these count as passed
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def counts(self) -> Counts:
        return Counts(
            self.total, self.total - len(self.failed) - len(self.skipped), len(self.failed), len(self.skipped)
        )

    def names(self) -> frozenset[str]:
        return _unpacked(self.roster)

    def passes(self) -> list[str]:
        return sorted(self.names().difference(self.failed, self.skipped))

    def outcome_of(self, test: str) -> tuple[Outcome | None, str]:
        """With its message."""
        for outcome, messages in (
            (Outcome.FAILED, self.failed),
            (Outcome.SKIPPED, self.skipped),
            (Outcome.RETRIED, self.retried),
        ):
            if test in messages:
                return outcome, messages[test]
        return Outcome.PASSED if test in self.names() else None, ""


def sheet_of(cases: Iterable[Case]) -> Sheet:
    """Tests that share a name are numbered, so that none hides another's failure."""
    sheet, seen = Sheet(0, b""), Counter[str]()
    messages = {Outcome.RETRIED: sheet.retried, Outcome.FAILED: sheet.failed, Outcome.SKIPPED: sheet.skipped}
    for written, outcome, message in cases:
        name = written
        while name in seen:
            seen[written] += 1
            name = f"{written} ({seen[written]})"
        seen[name] = 1
        if outcome is not Outcome.PASSED:
            messages[outcome][name] = message
    sheet.total, sheet.roster = len(seen), zlib.compress("\n".join(sorted(seen)).encode())
    return sheet


@lru_cache(maxsize=32)
def _unpacked(roster: bytes) -> frozenset[str]:
    return frozenset(zlib.decompress(roster).decode().split("\n"))
