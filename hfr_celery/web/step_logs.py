"""The API's routes for the whole logs of steps."""

from collections.abc import Iterator
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from hfr_celery.core.model.specs import StageName
from hfr_celery.service.queries.step_logs import whole_log
from hfr_celery.web import answers
from hfr_celery.web.board import Board, TheBoard
from hfr_celery.web.downloads import saved_as
from hfr_celery.web.runs import NamedRun

router = APIRouter(prefix="/api", tags=["downloads"], default_response_class=Response)

_CHUNK = 2**18


@router.get("/runs/{run}/logs/{hfr_id}/{stage}")
def download_step_log(board: TheBoard, run: NamedRun, hfr_id: str, stage: StageName) -> Response:
    if not (attempt := run.attempt(hfr_id)) or stage not in attempt.stages:
        raise HTTPException(404, f"run {run.number} has no such attempt, or it has no {stage} steps")
    return log_download(board, attempt.hfr_id, stage)


def log_download(board: Board, execution_id: str, stage: str) -> Response:
    with answers.looking_up():
        path = whole_log(board.context.environment, execution_id, stage)
    # A FileResponse would announce a length, and the log of a stage under way is still growing.
    return StreamingResponse(_chunks(path), headers=saved_as(f"{execution_id}-{stage}.log"), media_type="text/plain")


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk
