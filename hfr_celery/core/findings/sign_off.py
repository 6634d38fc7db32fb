"""What a release manager must know before signing, and whether anything speaks against it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from hfr_celery.core.findings import comparison
from hfr_celery.core.findings.comparison import DurationMove
from hfr_celery.core.findings.judging import Finding
from hfr_celery.core.findings.rows import ComparedRow, FindingChange, JobTests, Row, rows_of
from hfr_celery.core.findings.waivers import Excuses, Waiver
from hfr_celery.core.model.jobs import Job
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.verdicts import Verdict


class Lack(StrEnum):
    """Why the tests do not tell all about a run."""

    UNFINISHED = "unfinished"
    NO_RESULT = "no_result"  # cancelled, lost, or it never tested to its end
    TESTS_UNREAD = "tests_unread"
    UNEXPLAINED = "unexplained"  # it failed, and none of its tests did


class Gap(NamedTuple):
    run: Run
    job: Job
    lack: Lack
    waiver: Waiver | None


class Against(NamedTuple):
    """How it compares with an earlier campaign."""

    campaign: str
    changes: Counter[FindingChange]
    durations: list[DurationMove]


@dataclass(frozen=True)
class SignOff:
    runs: int
    tests: Counter[Finding]
    new_failures: list[Row]  # without an earlier campaign, all that are not excused
    old_failures: list[Row]  # not excused either
    flaky: list[Row]
    known: list[Row]
    gaps: list[Gap]
    excuses: Excuses | None
    against: Against | None

    @property
    def unexcused_failures(self) -> int:
        return len(self.new_failures) + len(self.old_failures)

    @property
    def unexcused_flaky(self) -> int:
        """A test that its own tool tried again, and that then passed, has failed no run."""
        return sum(row.failed > 0 for row in self.flaky)

    @property
    def unexcused_gaps(self) -> list[Gap]:
        return [gap for gap in self.gaps if not gap.waiver]

    @property
    def is_clear(self) -> bool:
        return not (self.unexcused_failures or self.unexcused_flaky or self.unexcused_gaps)


def sign_off(
    jobs: Sequence[JobTests], excuses: Excuses | None, earlier: tuple[str, Sequence[JobTests]] | None = None
) -> SignOff:
    rows: Sequence[Row]
    if earlier:
        pairs = comparison.paired(earlier[1], jobs)
        compared = list(comparison.compared_rows(pairs, excuses))
        changes = Counter(row.change for row in compared if row.change)
        against = Against(earlier[0], changes, comparison.duration_moves(pairs))
        rows = [row for row in compared if row.change is not FindingChange.GONE]
    else:
        rows, against = list(rows_of(jobs, excuses)), None
    failures = [row for row in rows if not row.waiver and row.finding in (Finding.FAILS, Finding.FAILS_ON_TESTBED)]
    return SignOff(
        runs=sum(len(tested.job.runs) for tested in jobs),
        tests=sum((tested.findings.counts for tested in jobs), Counter()),
        new_failures=[row for row in failures if not _failed_before(row)],
        old_failures=[row for row in failures if _failed_before(row)],
        flaky=[row for row in rows if not row.waiver and row.finding is Finding.FLAKY],
        known=[row for row in rows if row.waiver],
        gaps=list(gaps_in(jobs, excuses)),
        excuses=excuses,
        against=against,
    )


def gaps_in(jobs: Sequence[JobTests], excuses: Excuses | None) -> Iterator[Gap]:
    for job, findings in jobs:
        read = {repeat.run for repeat in findings.repeats}
        for run in job.runs:
            if lack := _lack(run, run.number in read):
                yield Gap(run, job, lack, excuses.of_job(job) if excuses and lack is not Lack.UNFINISHED else None)


def _failed_before(row: Row) -> bool:
    return isinstance(row, ComparedRow) and row.change is None


def _lack(run: Run, is_read: bool) -> Lack | None:
    if run.state is not State.FINISHED or run.is_active:
        return Lack.UNFINISHED
    attempt = run.deciding_attempt
    if not attempt or not run.has_result:
        return Lack.NO_RESULT
    collection, counts = attempt.collection, run.test_counts
    if collection and (collection.problem or (counts and not is_read)):
        return Lack.TESTS_UNREAD
    if not run.verdict.is_bad:
        return None
    # Failed tests account for one Fail: the workflow's, or else that of the steps that ran them.
    bad = [v for v in (attempt.verdict, *(stage.verdict for stage in attempt.stages.values())) if v.is_bad]
    return None if counts and counts.failed and bad == [Verdict.FAIL] else Lack.UNEXPLAINED
