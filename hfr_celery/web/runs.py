"""The API's routes for finding and changing runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from msgspec import Struct
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from hfr_celery.core.model.runs import Exclusion, Run, State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView, run_view
from hfr_celery.core.selection import Selection, input_criterion
from hfr_celery.service.commands import operating
from hfr_celery.service.queries.campaigns import read_campaigns
from hfr_celery.service.queries.details import RunDetails, details
from hfr_celery.web import answers
from hfr_celery.web.board import Board, TheBoard

router = APIRouter(prefix="/api/runs", tags=["runs"])
_DETAILS = answers.of(RunDetails)


def _as_criterion(written: str) -> str:
    input_criterion(written)
    return written


class RunQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    node: list[str] = []
    campaign: str | None = Field(None, max_length=100, description="Without it, those under way, or else the last")
    state: list[State | Exclusion] = []
    verdict: list[Verdict] = []
    name: str | None = Field(None, max_length=500, description="A pattern; * and ? are wild")
    input: list[Annotated[str, AfterValidator(_as_criterion)]] = Field([], description="KEY=PATTERN")
    testbed: list[str] = []
    no_result: bool = Field(False, description="Only the runs that have finished without a result")
    q: str = Field("", max_length=200, description="Words that must all occur in its name, inputs, testbed or ids")
    order: Literal["number", "activity"] = Field(
        "number", description="activity: those under way, then the finished from the latest, then the queue"
    )
    offset: int = Field(0, ge=0, lt=2**53)
    limit: int = Field(100, ge=1, le=1000)


class RunPage(Struct):
    total: int  # of the runs that fit the filters
    offset: int
    limit: int
    runs: list[RunView]


class Cancellation(answers.Body):
    rerun: bool = False
    reason: str = ""


class Priority(answers.Body):
    prio: int | Literal["first"] = Field(description="1 (first) to 9; or first, for the very front of the queue")


def _named_run(
    board: TheBoard, run: Annotated[str, Path(pattern="^[0-9]{1,19}$", description="Number, hfr_id or GitHub run id")]
) -> Run:
    with answers.looking_up():
        return operating.find_run(board.context, run)


NamedRun = Annotated[Run, Depends(_named_run)]


@router.get("", responses=answers.of(RunPage))
def list_runs(board: TheBoard, query: Annotated[RunQuery, Query()]) -> Response:
    selection = Selection(
        nodes=query.node,
        name=query.name,
        verdicts=query.verdict,
        states=query.state,
        inputs=list(map(input_criterion, query.input)),
        testbeds=query.testbed,
        no_result=query.no_result,
    )
    with answers.looking_up():
        chosen = read_campaigns(board.context, query.campaign)
    selection = operating.checked(board.store, selection, chosen)
    found = list(filter(selection.matches, board.runs(chosen)))
    if words := query.q.casefold().split():
        found = [run for run in found if all(map(_searched_text(run).__contains__, words))]
    if query.order == "activity":
        found.sort(key=_by_activity)
    log_base = board.store.control.conditions().policy.log_url
    page = [run_view(run, log_base) for run in found[query.offset : query.offset + query.limit]]
    return answers.json(RunPage(len(found), query.offset, query.limit, page))


@router.get("/{run}", responses=_DETAILS)
def show_run(board: TheBoard, run: NamedRun) -> Response:
    return answers.json(details(board.context, run, board.runs(read_campaigns(board.context, run.campaign))))


@router.post("/{run}/cancel", responses=_DETAILS)
def cancel_run(board: TheBoard, run: NamedRun, body: Cancellation | None = None) -> Response:
    applied = operating.cancel(
        board.context, [run.number], rerun=bool(body and body.rerun), reason=body.reason if body else ""
    )
    return _outcome(board, run, applied, "has nothing under way to cancel")


@router.post("/{run}/retry", responses=_DETAILS)
def retry_run(board: TheBoard, run: NamedRun) -> Response:
    return _outcome(
        board,
        run,
        operating.retry(board.context, [run.number]),
        f"is {run.excluded}" if run.excluded else "has not finished",
    )


@router.post("/{run}/priority", responses=_DETAILS)
def set_priority(board: TheBoard, run: NamedRun, body: Priority) -> Response:
    if body.prio == "first":
        return _outcome(board, run, operating.put_first(board.context, [run.number]), "is not queued")
    applied = operating.set_prio(board.context, [run.number], body.prio)
    return _outcome(board, run, applied, "has finished, or has that priority")


@router.post("/{run}/pause", responses=_DETAILS)
def pause_run(board: TheBoard, run: NamedRun) -> Response:
    applied = operating.set_paused(board.context, [run.number], paused=True)
    return _outcome(board, run, applied, "has finished, or is paused already")


@router.post("/{run}/resume", responses=_DETAILS)
def resume_run(board: TheBoard, run: NamedRun) -> Response:
    return _outcome(board, run, operating.set_paused(board.context, [run.number], paused=False), "is not paused")


def _outcome(board: Board, run: Run, applied: list[int], obstacle: str) -> Response:
    if not applied:
        raise HTTPException(409, f"run {run.number} {obstacle}")
    return show_run(board, board.store.runs.get(run.number) or run)


def _searched_text(run: Run) -> str:
    parts = [str(run.number), run.name, run.spec.node, *run.spec.inputs.values()]
    for attempt in run.attempts:
        parts += (attempt.hfr_id, attempt.testbed, str(attempt.github.id) if attempt.github else "")
    return " ".join(parts).casefold()


def _by_activity(run: Run) -> tuple[int, float]:
    if run.state is State.QUEUED:
        return 2, run.rank
    return (0, run.number) if run.current else (1, -run.history[-1].at if run.history else 0)
