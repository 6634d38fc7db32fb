"""The API's routes for tests and their findings."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field

from hfr_celery.core.findings.judging import Finding
from hfr_celery.core.findings.matrix import Line, matrix
from hfr_celery.core.findings.patterns import fits_test
from hfr_celery.core.findings.rows import JobTests, Row, grouped, row_of, rows_of
from hfr_celery.core.findings.sheets import Outcome
from hfr_celery.core.findings.waivers import Excuses
from hfr_celery.errors import InputError
from hfr_celery.service.queries.campaigns import CampaignReader
from hfr_celery.service.queries.findings import excuses_for
from hfr_celery.service.queries.past_findings import Past
from hfr_celery.web import answers
from hfr_celery.web.board import Board, Chosen, TheBoard, the_one

router = APIRouter(prefix="/api/tests", tags=["tests"])

_GROUPS = 20


class SharedCause(Struct):
    """Rows with the same finding and the same kind of message."""

    first: Row
    count: int
    jobs: int
    nodes: list[str]


class Matrix(Struct):
    lines: list[Line]
    groups: list[SharedCause]  # the worst, with the excused last
    group_count: int
    runs: int
    runs_read: int
    waivers_problem: str | None


class RepeatOutcome(Struct):
    run: int
    testbed: str
    outcome: Outcome | None  # None: the repeat has no such test
    message: str


class RowWithRepeats(Struct):
    row: Row
    outcomes: list[RepeatOutcome]


class RowPage(Struct):
    total: int  # of the rows that fit the filters
    offset: int
    limit: int
    tests: list[RowWithRepeats]


class RowWithHistory(RowWithRepeats):
    history: list[Past]  # the newest campaign first


class RowQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    campaign: str | None = None
    job: str | None = Field(None, description="A job's label, as the rows give it")
    node: str | None = None
    test: str | None = Field(None, max_length=1000, description="A pattern; * and ? are wild")
    all: bool = Field(False, description="Also those that pass; needs `job`")
    offset: int = Field(0, ge=0, lt=2**53)
    limit: int = Field(100, ge=1, le=1000)


@router.get("/matrix", responses=answers.of(Matrix))
def show_matrix(board: TheBoard, chosen: Chosen) -> Response:
    if not chosen:
        return answers.json(Matrix([], [], 0, 0, 0, None))
    jobs = [tested for tested in _jobs(board, chosen) if tested.job.spec.results]
    excuses, problem = _excuses(board, chosen)
    rows = list(rows_of(jobs, excuses))
    groups = sorted(grouped(rows), key=lambda g: (g.first.finding is Finding.SKIPPED, bool(g.first.waiver)))
    causes = [
        SharedCause(g.first, len(g.rows), len(g.jobs), sorted({node for _, node in g.jobs})) for g in groups[:_GROUPS]
    ]
    runs, read = sum(len(job.runs) for job, _ in jobs), sum(len(findings.repeats) for _, findings in jobs)
    return answers.json(Matrix(matrix(jobs, rows), causes, len(groups), runs, read, problem))


@router.get("", responses=answers.of(RowPage))
def list_tests(board: TheBoard, chosen: Chosen, query: Annotated[RowQuery, Query()]) -> Response:
    if query.all and query.job is None:
        raise InputError("`all` needs `job`; `hfr tests --all --json` gives every test of every job")
    order, excuses = list(Finding).index, _excuses(board, chosen)[0]
    found = [
        (tested, row)
        for tested in _jobs(board, chosen)
        if query.job in (None, tested.job.label) and query.node in (None, tested.job.node)
        for row in rows_of([tested], excuses, every=query.all)
        if query.test is None or fits_test(row.test, query.test)
    ]
    page = sorted(found, key=lambda pair: order(pair[1].finding))[query.offset : query.offset + query.limit]
    shown = [RowWithRepeats(row, _outcomes(tested, row.test)) for tested, row in page]
    return answers.json(RowPage(len(found), query.offset, query.limit, shown))


@router.get("/outcomes", responses=answers.of(RowWithHistory))
def show_test(board: TheBoard, chosen: Chosen, job: str, node: str, test: str) -> Response:
    tested = next((each for each in _jobs(board, chosen) if (each.job.label, each.job.node) == (job, node)), None)
    if not tested or not (judged := tested.findings.judge([test]).get(test)):
        raise HTTPException(404, "the campaign has no such test")
    row = row_of(tested.job, test, judged, _excuses(board, chosen)[0])
    return answers.json(RowWithHistory(row, _outcomes(tested, test), board.past_findings.of(tested.job, test)))


def _jobs(board: Board, chosen: Sequence[CampaignReader]) -> list[JobTests]:
    return board.job_reader.jobs(board.runs([the_one(chosen)]))


def _excuses(board: Board, chosen: Sequence[CampaignReader]) -> tuple[Excuses | None, str | None]:
    """A slip in the waivers file must not hide the results."""
    try:
        return excuses_for(board.context, the_one(chosen).campaign), None
    except InputError as error:
        return None, str(error)


def _outcomes(tested: JobTests, test: str) -> list[RepeatOutcome]:
    return [RepeatOutcome(each.run, each.testbed, *each.sheet.outcome_of(test)) for each in tested.findings.repeats]
