"""Joins runs to their stored tests, and finds the waivers."""

from collections.abc import Container, Iterable
from functools import lru_cache
from pathlib import Path

from hfr_celery import wording
from hfr_celery.config.paths import waivers_beside
from hfr_celery.core.findings.judging import JobFindings, JobRepeat
from hfr_celery.core.findings.patterns import fits_test
from hfr_celery.core.findings.rows import JobTests
from hfr_celery.core.findings.waivers import Excuses
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.collection import Counts
from hfr_celery.core.model.jobs import Job, jobs_of
from hfr_celery.core.model.runs import Run
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.sheets import Sheets

_JOBS_KEPT = 20_000

_Source = tuple[int, str, str | None, str, int]  # a JobRepeat, with its number of tests in place of its sheet


class JobReader:
    """Remembers each job's findings for as long as its runs stay the same."""

    def __init__(self, state_dir: Path) -> None:
        self._sheets = Sheets(state_dir)
        self._findings = lru_cache(_JOBS_KEPT)(self._read)

    def jobs(self, runs: Iterable[Run], chosen: Container[int] | None = None) -> list[JobTests]:
        """`runs` are all of a campaign's. With `chosen`, only the runs with those numbers are judged."""
        jobs = jobs_of(run for run in runs if not run.excluded)
        if chosen is not None:
            for job in jobs:
                job.runs = [run for run in job.runs if run.number in chosen]
        return [self.job(job) for job in jobs if job.runs]

    def job(self, job: Job) -> JobTests:
        return JobTests(job, self._findings(tuple(filter(None, map(_source, job.runs)))))

    def _read(self, sources: tuple[_Source, ...]) -> JobFindings:
        sheets = ((source, self._sheets.read(source[1])) for source in sources)
        return JobFindings([JobRepeat(*source[:-1], sheet) for source, sheet in sheets if sheet])


def _source(run: Run) -> _Source | None:
    attempt, counts = run.deciding_attempt, run.test_counts
    return (run.number, attempt.hfr_id, attempt.machine, attempt.testbed, counts.total) if attempt and counts else None


def failed_in(state_dir: Path, run: Run, pattern: str) -> bool:
    """Whether a test that fits the pattern failed in the attempt that stands for the run."""
    attempt = run.deciding_attempt
    sheet = Sheets(state_dir).read(attempt.hfr_id) if attempt and (run.test_counts or Counts()).failed else None
    return sheet is not None and any(fits_test(test, pattern) for test in sheet.failed)


def excuses_for(context: ServiceContext, campaign: Campaign, given: Path | None = None) -> Excuses | None:
    """From the `given` file, or else the one beside the campaign's plan; None if there is none."""
    # A plan that was sent as text, or from another host, is taken to lie beside the settings.
    plan = Path(campaign.source) if Path(campaign.source).is_file() else context.environment.config_path
    if not (path := given or waivers_beside(plan)):
        return None
    from hfr_celery.config.waivers import read_waivers

    return Excuses(read_waivers(path), wording.local(context.store.control.now()).date(), path.name)
