"""The API's routes for finding and changing runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from msgspec import Struct
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from hfr_celery.core.lifecycle import offers
from hfr_celery.core.model.runs import Exclusion, Run, State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView, run_view
from hfr_celery.core.selection import Selection, input_criterion
from hfr_celery.errors import InputError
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


class Testbeds(answers.Body):
    """For a run whose testbed HFR picks."""

    on: list[str] = Field([], max_length=1000, description="It runs only on one of these")
    avoid: list[str] = Field([], max_length=1000, description="It keeps off these")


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


def _as_seen(
    run: NamedRun, revision: Annotated[str | None, Query(description="As the run's details gave it")] = None
) -> operating.Seen | None:
    if revision not in (None, offers.revision(run)):
        raise HTTPException(409, _news(run))
    return None if revision is None else {run.number: revision}


AsSeen = Annotated[operating.Seen | None, Depends(_as_seen)]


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
        found = [run for run in found if _has_words(run, words)]
    if query.order == "activity":
        found.sort(key=_by_activity)
    log_base = board.store.control.conditions().policy.log_url
    page = [run_view(run, log_base) for run in found[query.offset : query.offset + query.limit]]
    return answers.json(RunPage(len(found), query.offset, query.limit, page))


@router.get("/{run}", responses=_DETAILS)
def show_run(board: TheBoard, run: NamedRun) -> Response:
    return answers.json(details(board.context, run, board.runs(read_campaigns(board.context, run.campaign))))


@router.post("/{run}/cancel", responses=_DETAILS)
def cancel_run(
    board: TheBoard, run: NamedRun, seen: AsSeen, request: Request, body: Cancellation | None = None
) -> Response:
    """Steps that clean up are spared, however often it is asked for."""
    body = body or Cancellation()
    try:
        operating.check_attempt(run, request.path_params["run"])
    except InputError as error:
        raise HTTPException(409, str(error)) from None
    applied = operating.cancel(board.context, [run.number], rerun=body.rerun, reason=body.reason, seen=seen)
    return _outcome(board, run, applied, "has nothing under way to cancel")


@router.post("/{run}/stop-cleanup", responses=_DETAILS)
def stop_cleanup(board: TheBoard, run: NamedRun, seen: AsSeen) -> Response:
    """Kills the steps that go on after a cancel, those with NoStop included."""
    applied = operating.stop_cleanup(board.context, [run.number], seen)
    return _outcome(board, run, applied, "is not cleaning up after a cancel")


@router.post("/{run}/retry", responses=_DETAILS)
def retry_run(board: TheBoard, run: NamedRun, seen: AsSeen, body: Testbeds | None = None) -> Response:
    applied = operating.retry(board.context, [run.number], seen, **(body.model_dump() if body else {}))
    return _outcome(board, run, applied, f"is {run.excluded}" if run.excluded else "has not finished")


@router.post("/{run}/priority", responses=_DETAILS, dependencies=[Depends(_as_seen)])
def set_priority(board: TheBoard, run: NamedRun, body: Priority) -> Response:
    if body.prio == "first":
        return _outcome(board, run, operating.put_first(board.context, [run.number]), "is not queued")
    return _outcome(board, run, operating.set_prio(board.context, [run.number], body.prio), "has finished")


@router.post("/{run}/pause", responses=_DETAILS, dependencies=[Depends(_as_seen)])
def pause_run(board: TheBoard, run: NamedRun) -> Response:
    return _outcome(board, run, operating.set_paused(board.context, [run.number], paused=True), "has finished")


@router.post("/{run}/resume", responses=_DETAILS, dependencies=[Depends(_as_seen)])
def resume_run(board: TheBoard, run: NamedRun) -> Response:
    return _outcome(board, run, operating.set_paused(board.context, [run.number], paused=False), "has finished")


def _outcome(board: Board, run: Run, applied: list[int], obstacle: str) -> Response:
    latest = board.store.runs.get(run.number) or run
    if not applied:
        is_same = offers.revision(latest) == offers.revision(run)
        raise HTTPException(409, f"run {run.number} {obstacle}" if is_same else _news(latest))
    return show_run(board, latest)


def _news(run: Run) -> str:
    if run.current and run.current.is_cancelled:
        return f"run {run.number} is already being cancelled"
    return f"run {run.number} has changed since you looked, and is now {run.state}"


def _has_words(run: Run, words: list[str]) -> bool:
    """`#12` is the run of that number, and not `#120` too. It may also be a part of an input."""
    text, own = _searched_text(run), f"#{run.number}"
    return all(word in text or word == own for word in words)


def _searched_text(run: Run) -> str:
    parts = [str(run.number), run.name, run.spec.node, *run.spec.inputs.values()]
    for attempt in run.attempts:
        parts += (attempt.hfr_id, attempt.testbed, str(attempt.github.id) if attempt.github else "")
    return " ".join(parts).casefold()


def _by_activity(run: Run) -> tuple[int, float]:
    if run.state is State.QUEUED:
        return 2, run.rank
    return (0, run.number) if run.current else (1, -run.history[-1].at if run.history else 0)
