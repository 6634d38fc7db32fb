"""The API's routes for health checks."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response

from hfr_celery.core.model.lab import Testbed
from hfr_celery.service.commands.health_checks import request_check
from hfr_celery.service.commands.testbed_control import find_testbed
from hfr_celery.service.queries.health_checks import CheckDetails, check_details
from hfr_celery.service.queries.step_logs import HEALTH_CHECK
from hfr_celery.web import answers
from hfr_celery.web.board import TheBoard
from hfr_celery.web.step_logs import log_download

router = APIRouter(prefix="/api/testbeds/{name}/check", tags=["lab"])
_DETAILS = answers.of(CheckDetails)


def _named_testbed(board: TheBoard, name: str) -> Testbed:
    with answers.looking_up():
        return find_testbed(board.store, name)[0]


NamedTestbed = Annotated[Testbed, Depends(_named_testbed)]


@router.get("", responses=_DETAILS)
def show_check(board: TheBoard, testbed: NamedTestbed) -> Response:
    return answers.json(check_details(board.store, testbed))


@router.post("", responses=_DETAILS)
def check_testbed(board: TheBoard, testbed: NamedTestbed) -> Response:
    """The check starts as soon as the machine is free."""
    return show_check(board, request_check(board.context, testbed.name))


@router.get("/log", response_class=Response)
def download_check_log(board: TheBoard, testbed: NamedTestbed) -> Response:
    if not (log := board.store.health_checks.log(testbed.machine)):
        raise HTTPException(404, f"{testbed.name} has had no health check")
    return log_download(board, log.id, HEALTH_CHECK)
