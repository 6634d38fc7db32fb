"""A campaign's findings as rows, one for each test of each job, and those rows grouped for reading."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from hfr_celery.core.findings.judging import Finding, JobFindings, Judged
from hfr_celery.core.findings.waivers import Excuses, Waiver
from hfr_celery.core.model.jobs import Job

# Measurements, addresses and times differ between failures that have one cause.
_NUMBER = re.compile(r"\b(0x[0-9a-f]+|\d[\d.,:]*)", re.IGNORECASE)


class FindingChange(StrEnum):
    BROKE = "broke"
    MENDED = "mended"
    NEW = "new"
    GONE = "gone"


class JobTests(NamedTuple):
    job: Job
    findings: JobFindings


class Row(Struct, gc=False):
    job: str
    node: str
    test: str
    passed: int  # repeats, as are the next two
    failed: int
    skipped: int
    finding: Finding
    message: str
    testbed: str | None  # the one to blame
    failed_runs: list[int]
    waiver: Waiver | None


class ComparedRow(Row, gc=False):
    """A test that is gone has the old campaign's figures."""

    change: FindingChange | None
    old_finding: Finding | None


class Group(NamedTuple):
    """Rows that read as one: they have the same finding for the same cause."""

    rows: list[Row]

    @property
    def first(self) -> Row:
        return self.rows[0]

    @property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(row.test for row in self.rows))

    @property
    def jobs(self) -> list[tuple[str, str]]:
        """Each one's label and node."""
        return list(dict.fromkeys((row.job, row.node) for row in self.rows))

    @property
    def failed_runs(self) -> list[int]:
        return sorted({run for row in self.rows for run in row.failed_runs})

    @property
    def messages_differ(self) -> bool:
        return any(row.message != self.first.message for row in self.rows)


def row_of(job: Job, test: str, judged: Judged, excuses: Excuses | None) -> Row:
    blamed, can_fail = judged.blamed, judged.finding not in (Finding.PASSES, Finding.SKIPPED)
    return Row(
        *(job.label, job.node, test, judged.passed, judged.failed, judged.skipped, judged.finding, judged.message),
        testbed=blamed.testbed if blamed else None,
        failed_runs=[repeat.run for repeat in judged.failed_in],
        waiver=excuses.of_test(job, test) if excuses and can_fail else None,
    )


def rows_of(jobs: Iterable[JobTests], excuses: Excuses | None, *, every: bool = False) -> Iterator[Row]:
    """Without `every`, only the tests that do not pass."""
    for job, findings in jobs:
        judged = findings.judge(findings.names()) if every else findings.not_passing
        yield from (row_of(job, test, judged[test], excuses) for test in sorted(judged))


def grouped(rows: Iterable[Row]) -> list[Group]:
    """The worst finding first, and the largest group first within it."""
    groups: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    causes: dict[str, str] = {}
    for row in rows:
        if row.message not in causes:
            causes[row.message] = _NUMBER.sub("0", row.message.partition("\n\n")[0])
        groups[row.finding, row.testbed, row.waiver, causes[row.message]].append(row)
    order = list(Finding).index
    return sorted(map(Group, groups.values()), key=lambda group: (order(group.first.finding), -len(group.rows)))
