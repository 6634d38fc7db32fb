"""A campaign's jobs by node, so that the same work on different nodes shares a line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from hfr_celery.core.findings.judging import Finding
from hfr_celery.core.findings.rows import JobTests, Row
from hfr_celery.core.model.jobs import Job


class Cell(Struct):
    job: str
    node: str
    runs: int
    results: int  # runs that have one
    runs_read: int
    tests: dict[Finding, int]  # without the excused
    excused: int


class Line(Struct):
    title: str
    cells: list[Cell]


def matrix(jobs: Sequence[JobTests], rows: Iterable[Row]) -> list[Line]:
    """`rows` are those of `jobs`. Lines with the worst findings come first."""
    excused: dict[tuple[str, str], Counter[Finding]] = defaultdict(Counter)
    for row in rows:
        excused[row.job, row.node][row.finding] += row.waiver is not None
    works = [_work_of(tested.job) for tested in jobs]
    shared = set(works[0]).intersection(*works) if works else set()
    lines: dict[tuple[tuple[str, str], ...], list[Cell]] = defaultdict(list)
    titles = {}
    for tested, work in zip(jobs, works, strict=True):
        lines[work].append(_cell(tested, excused[tested.job.label, tested.job.node]))
        telling = [value for key, value in work if value and (key, value) not in shared]
        titles[work] = " · ".join(telling) or _without_node(tested.job.spec.name, tested.job.node)
    return sorted((Line(titles[work], cells) for work, cells in lines.items()), key=_worst_first)


def _work_of(job: Job) -> tuple[tuple[str, str], ...]:
    traits = {"workflow": job.spec.work, "ref": job.spec.ref} | job.inputs
    return tuple((key, _without_node(value, job.node)) for key, value in traits.items())


def _without_node(text: str, node: str) -> str:
    """CSIT names the node again in a job's name and in its suite."""
    if not node or node not in text:
        return text
    return re.sub(rf"(?<![^\W_]){re.escape(node)}(?![^\W_])[-_]?", "", text).strip("-_ ")


def _cell(tested: JobTests, excused: Counter[Finding]) -> Cell:
    job, findings = tested
    results = sum(run.has_result for run in job.runs)
    return Cell(
        job.label, job.node, len(job.runs), results, len(findings.repeats), findings.counts - excused, excused.total()
    )


def _worst_first(line: Line) -> list[int]:
    bad = (Finding.FAILS, Finding.FAILS_ON_TESTBED, Finding.FLAKY)
    return [*(-sum(cell.tests.get(finding, 0) for cell in line.cells) for finding in bad), -len(line.cells)]
