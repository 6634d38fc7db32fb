"""What a job's repeats say about each of its tests."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from hfr_celery.core.findings.sheets import Sheet

_ON_ONE_MACHINE = 2  # failures that it takes to blame a machine


class Finding(StrEnum):
    """The worst comes first."""

    FAILS = "fails"
    FAILS_ON_TESTBED = "fails_on_testbed"
    FLAKY = "flaky"
    SKIPPED = "skipped"
    PASSES = "passes"


class JobRepeat(NamedTuple):
    """A run whose tests have been read."""

    run: int
    hfr_id: str
    machine: str | None
    testbed: str
    sheet: Sheet


class Judged(NamedTuple):
    """One test of one job. The numbers count repeats."""

    finding: Finding
    passed: int
    failed_in: Sequence[JobRepeat] = ()
    skipped: int = 0
    message: str = ""  # its most common one

    @property
    def failed(self) -> int:
        return len(self.failed_in)

    @property
    def blamed(self) -> JobRepeat | None:
        """A repeat on the machine that is to blame, if one is."""
        is_blamed = self.finding is Finding.FAILS_ON_TESTBED
        return next(repeat for repeat in self.failed_in if repeat.machine) if is_blamed else None


class JobFindings:
    """Works out only what is asked for, since nearly all tests pass and nearly all questions are about the rest."""

    def __init__(self, repeats: Sequence[JobRepeat]) -> None:
        self.repeats = repeats
        self._by_roster = {repeat.sheet.roster: repeat.sheet for repeat in repeats}

    @cached_property
    def not_passing(self) -> dict[str, Judged]:
        sheets = (repeat.sheet for repeat in self.repeats)
        names = {name for sheet in sheets for name in (*sheet.failed, *sheet.retried, *sheet.skipped)}
        judged = ((name, self._judge(name)) for name in sorted(names))
        return {name: found for name, found in judged if found.finding is not Finding.PASSES}

    @cached_property
    def counts(self) -> Counter[Finding]:
        counts = Counter(judged.finding for judged in self.not_passing.values())
        total = self.repeats[0].sheet.total if len(self._by_roster) == 1 else len(self.names())
        counts[Finding.PASSES] = total - len(self.not_passing)
        return counts

    def names(self) -> frozenset[str]:
        rosters = [sheet.names() for sheet in self._by_roster.values()]
        return rosters[0] if len(rosters) == 1 else frozenset().union(*rosters)

    def judge(self, names: Iterable[str]) -> dict[str, Judged]:
        """Those of `names` that the job has."""
        return {name: self.not_passing.get(name) or self._judge(name) for name in self.names().intersection(names)}

    def _judge(self, name: str) -> Judged:
        """`name` is one of the job's."""
        failed_in, passed_in, retries, skips = [], [], [], []
        for repeat in self.repeats:
            if name in (sheet := repeat.sheet).failed:
                failed_in.append(repeat)
            elif name in sheet.skipped:
                skips.append(sheet.skipped[name])
            elif len(self._by_roster) == 1 or name in sheet.names():
                passed_in.append(repeat)
                if name in sheet.retried:
                    retries.append(sheet.retried[name])
        messages = [repeat.sheet.failed[name] for repeat in failed_in] or retries or skips
        finding = Finding.FLAKY if retries else _finding(failed_in, passed_in)
        return Judged(finding, len(passed_in), failed_in, len(skips), max(messages, key=messages.count, default=""))


def _finding(failed_in: Sequence[JobRepeat], passed_in: Sequence[JobRepeat]) -> Finding:
    if not failed_in:
        return Finding.PASSES if passed_in else Finding.SKIPPED
    if not passed_in:
        return Finding.FAILS
    return Finding.FAILS_ON_TESTBED if _is_one_machine(failed_in, passed_in) else Finding.FLAKY


def _is_one_machine(failed_in: Sequence[JobRepeat], passed_in: Sequence[JobRepeat]) -> bool:
    """A repeat that HFR did not see on any machine proves nothing either way."""
    failing, passing = ([each.machine for each in repeats if each.machine] for repeats in (failed_in, passed_in))
    return len(failing) >= _ON_ONE_MACHINE and len(set(failing)) == 1 and bool(passing) and failing[0] not in passing
