"""The API's routes for the campaign as a whole and for the machines."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from msgspec import Struct
from pydantic import Field

from hfr_celery.core.forecast.summary import ALL, DeadlineState
from hfr_celery.core.forecast.usage import Stretch, in_window, joined
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.views import TestbedView
from hfr_celery.service.commands import holding, pausing
from hfr_celery.service.queries import forecasting, timeline
from hfr_celery.service.queries.overview import Overview, overview
from hfr_celery.service.queries.testbeds import testbed_views
from hfr_celery.web import answers
from hfr_celery.web.board import Chosen, TheBoard

router = APIRouter(prefix="/api", tags=["lab"])

_STRETCHES_ACROSS = 300  # about as many as can be told apart in one lane
_ROOM_FOR_HOLDS = 0.2  # as a share of the past
_Seconds = Annotated[float | None, Query(ge=0, allow_inf_nan=False)]


class NodeForecastView(Struct):
    node: str
    remaining: int
    unknown: int
    unserved: int
    not_before: float | None
    finish_at: float | None
    earliest: float | None
    latest: float | None


class Forecast(Struct):
    """`finish_at` is null while some run has no duration to go by; `not_before` counts the others.

    The real finish lies between `earliest` and `latest` about nine times out of ten.
    """

    made_at: float
    summary: str
    finish_at: float | None
    earliest: float | None
    latest: float | None
    not_before: float | None
    bottleneck: str | None
    deadline: float | None
    misses_deadline: bool
    deadline_state: DeadlineState | None
    paused: int
    assumptions: list[str]
    failed_gates: list[str]
    nodes: list[NodeForecastView]


class Lane(Struct):
    machine: str
    testbeds: list[str]
    stretches: list[Stretch]


class Timeline(Struct):
    start: float
    now: float
    end: float
    lanes: list[Lane]


class Nodes(answers.Body):
    nodes: list[str] = Field([], description="Empty means all")


class HoldOrder(answers.Body):
    reason: str = Field(max_length=500)
    seconds: float | None = Field(None, description="From when it is granted; without it, until it is ended")
    by: str = Field("", max_length=100, description="Who holds it")
    start: float | None = Field(None, description="Seconds since the epoch; without it, as soon as possible")
    replace: bool = Field(False, description="Replace the hold that the testbed has")


def _testbed_or_node(board: TheBoard, name: str) -> str:
    with answers.looking_up():
        holding.find_target(board.store.lab.layout(), name)
    return name


TestbedOrNode = Annotated[str, Depends(_testbed_or_node)]


@router.get("/status", responses=answers.of(Overview))
def show_status(board: TheBoard, chosen: Chosen) -> Response:
    return answers.json(overview(board.store, chosen=chosen))


@router.get("/forecast", responses=answers.of(Forecast | None))
def show_forecast(board: TheBoard, chosen: Chosen) -> Response:
    """Null until the campaign's first forecast is ready."""
    forecast = board.forecast([reader.campaign for reader in chosen])
    return answers.json(msgspec.convert(forecasting.answer(forecast), Forecast) if forecast else None)


@router.get("/timeline", responses=answers.of(Timeline | None))
def show_timeline(board: TheBoard, chosen: Chosen, past: _Seconds = None, ahead: _Seconds = None) -> Response:
    """The whole campaign, or at most `past` and `ahead` seconds around now. Null until the first one is ready."""
    if len(chosen) == 1 and chosen[0].campaign not in board.store.campaigns.current():
        use = timeline.machine_use(board.context, chosen[0].campaign)
        began, now, end, testbeds = chosen[0].campaign.started_at, use.until, use.until, use.testbeds
        found = timeline.with_verdicts(use.lanes, board.runs(chosen))
    elif projection := board.projection():
        began, now, found = projection.start, projection.now, projection.lanes
        end = max(now, projection.booked.by_campaign[ALL].not_before or now)
        if projection.booked.held:  # room to draw them, even where no run is expected
            end = max(end, now + (ahead or (now - began) * _ROOM_FOR_HOLDS))
        testbeds = {machine: [t.name for t in on_it] for machine, on_it in board.store.lab.layout().on_machine.items()}
    else:
        return answers.json(None)
    start = began if past is None else max(began, now - past)
    end = end if ahead is None else min(end, now + ahead)
    shortest = (end - start) / _STRETCHES_ACROSS
    lanes = [
        Lane(machine, names, joined(in_window(found.get(machine, ()), start, end), shortest))
        for machine, names in testbeds.items()
    ]
    return answers.json(Timeline(start, now, end, lanes))


@router.post("/pause", status_code=204)
def pause_dispatch(board: TheBoard, body: Nodes | None = None) -> None:
    pausing.pause(board.context, body.nodes if body else ())


@router.post("/resume", status_code=204)
def resume_dispatch(board: TheBoard, body: Nodes | None = None) -> None:
    pausing.resume(board.context, body.nodes if body else ())


@router.delete("/pause", responses=answers.of(pausing.Resumption))
def end_pause(board: TheBoard, scope: Annotated[str, Query(description="An alert's `pause`")]) -> Response:
    """Ends that pause and no other."""
    return answers.json(pausing.resume(board.context, scope=scope))


@router.get("/testbeds", responses=answers.of(list[TestbedView]))
def list_testbeds(board: TheBoard) -> Response:
    return answers.json(testbed_views(board.store))


@router.post("/testbeds/{name}/hold", responses=answers.of(Hold))
def hold_testbed(board: TheBoard, target: TestbedOrNode, body: HoldOrder) -> Response:
    """A node's name asks for any machine of that node."""
    return answers.json(holding.hold(board.context, target, **body.model_dump()))


@router.delete("/testbeds/{name}/hold", status_code=204)
def end_hold(board: TheBoard, target: TestbedOrNode, since: _Seconds = None) -> None:
    """`since` picks one of several holds, by its field of that name."""
    if not holding.end_hold(board.context, target, since):
        raise HTTPException(409, f"{target} is not held")
