"""The API's routes for the exports and the reports, made from the store when they are asked for."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from hfr_celery.exports.reports.formats import FORMATS
from hfr_celery.service.monitor import exporting
from hfr_celery.service.queries.campaigns import read_campaign, runs_of
from hfr_celery.service.queries.report import report
from hfr_celery.web import answers
from hfr_celery.web.board import Chosen, TheBoard, the_one

router = APIRouter(prefix="/api", tags=["downloads"], default_response_class=Response)

_EXPORTS = {
    "data.json": ("json", "application/json"),
    "data.csv": ("runs_csv", "text/csv"),
    "testbeds.csv": ("testbeds_csv", "text/csv"),
}


@router.get("/exports/{file}")
def download_export(
    board: TheBoard, chosen: Chosen, file: Literal["data.json", "data.csv", "testbeds.csv"]
) -> Response:
    kind, media_type = _EXPORTS[file]
    return StreamingResponse(
        exporting.render(board.store, kind, runs_of(chosen)), headers=saved_as(file), media_type=media_type
    )


@router.get("/reports/{kind}")
def download_report(
    board: TheBoard, chosen: Chosen, kind: Literal["markdown", "html", "junit", "csv"], against: str | None = None
) -> Response:
    with answers.looking_up():
        earlier = None if against is None else read_campaign(board.context, against)
    content = report(board.context, the_one(chosen), board.runs(chosen), against=earlier)
    render, file, media_type = FORMATS[kind]
    return Response(render(content), headers=saved_as(file), media_type=media_type)


def saved_as(file: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file}"'}
