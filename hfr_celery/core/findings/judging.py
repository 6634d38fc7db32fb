"""What a job's repeats say about each of its tests."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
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


class Repeat(NamedTuple):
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
    failed_in: Sequence[Repeat] = ()
    skipped: int = 0
    message: str = ""  # its most common one

    @property
    def failed(self) -> int:
        return len(self.failed_in)

    @property
    def blamed(self) -> Repeat | None:
        """A repeat on the machine that is to blame, if one is."""
        return self.failed_in[0] if self.finding is Finding.FAILS_ON_TESTBED else None


class JobFindings:
    """Works out only what is asked for, since nearly all tests pass and nearly all questions are about the rest."""

    def __init__(self, repeats: Sequence[Repeat]) -> None:
        self.repeats = repeats

    @cached_property
    def not_passing(self) -> dict[str, Judged]:
        sheets = [repeat.sheet for repeat in self.repeats]
        names = {name for sheet in sheets for name in (*sheet.failed, *sheet.retried, *sheet.skipped)}
        in_doubt = self._passes_among(names)
        judged = ((name, _judge(name, self.repeats, in_doubt)) for name in sorted(names))
        return {name: found for name, found in judged if found.finding is not Finding.PASSES}

    @cached_property
    def counts(self) -> Counter[Finding]:
        counts = Counter(judged.finding for judged in self.not_passing.values())
        total = self.repeats[0].sheet.counts.total if len(self.repeats) == 1 else len(self.names())
        counts[Finding.PASSES] = total - len(self.not_passing)
        return counts

    def names(self) -> set[str]:
        sheets = [repeat.sheet for repeat in self.repeats]
        names = {name for sheet in sheets for name in (*sheet.failed, *sheet.skipped)}
        return names.union(*(sheet.passes() for sheet in _distinct(sheets)))

    def judge(self, names: Iterable[str]) -> dict[str, Judged]:
        """Those of `names` that the job has."""
        wanted = set(names)
        others = wanted - self.not_passing.keys()
        passes = self._passes_among(others)
        passed = Counter(name for found in passes for name in found)
        skipped = Counter(name for repeat in self.repeats for name in others.intersection(repeat.sheet.skipped))
        judged = {name: Judged(Finding.PASSES, count, skipped=skipped[name]) for name, count in passed.items()}
        return judged | {name: found for name, found in self.not_passing.items() if name in wanted}

    def _passes_among(self, names: set[str]) -> list[set[str]]:
        """For each repeat, which of `names` passed in it."""
        known: dict[bytes, set[str]] = {}

        def passes(sheet: Sheet) -> set[str]:
            if not (open_names := names.difference(sheet.failed, sheet.skipped)):
                return open_names
            if sheet.packed_passes not in known:
                known[sheet.packed_passes] = names.intersection(sheet.passes())
            return known[sheet.packed_passes]

        return [passes(repeat.sheet) for repeat in self.repeats]


def _distinct(sheets: Iterable[Sheet]) -> Iterable[Sheet]:
    return {sheet.packed_passes: sheet for sheet in sheets}.values()


def _judge(name: str, repeats: Sequence[Repeat], passes: Sequence[set[str]]) -> Judged:
    def having(messages: Callable[[Sheet], dict[str, str]]) -> list[str]:
        return [found[name] for repeat in repeats if name in (found := messages(repeat.sheet))]

    failed_in = [repeat for repeat in repeats if name in repeat.sheet.failed]
    passed_in = [repeat for repeat, passed in zip(repeats, passes, strict=True) if name in passed]
    retries, skips = having(lambda sheet: sheet.retried), having(lambda sheet: sheet.skipped)
    if retries:
        finding = Finding.FLAKY
    elif not failed_in:
        finding = Finding.PASSES if passed_in else Finding.SKIPPED
    elif not passed_in:
        finding = Finding.FAILS
    else:
        finding = Finding.FAILS_ON_TESTBED if _is_one_machine(failed_in, passed_in) else Finding.FLAKY
    messages = having(lambda sheet: sheet.failed) or retries or skips
    return Judged(finding, len(passed_in), failed_in, len(skips), max(messages, key=messages.count))


def _is_one_machine(failed_in: Sequence[Repeat], passed_in: Sequence[Repeat]) -> bool:
    """A repeat on an unknown machine may have been on that one, and so proves nothing."""
    failing, passing = {repeat.machine for repeat in failed_in}, {repeat.machine for repeat in passed_in}
    if len(failing) > 1 or None in failing or len(failed_in) < _ON_ONE_MACHINE:
        return False
    return not failing & passing and passing != {None}
