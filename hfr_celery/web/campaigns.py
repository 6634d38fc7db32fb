"""The API's routes for campaigns and their gates."""

from fastapi import APIRouter, Response

from hfr_celery.core.campaigns.gates import Gate
from hfr_celery.service.campaigns import keeping
from hfr_celery.service.commands import gates
from hfr_celery.service.queries.campaigns import CampaignView, campaign_view, every_campaign, read_campaign
from hfr_celery.web import answers
from hfr_celery.web.board import CampaignName, TheBoard

router = APIRouter(prefix="/api", tags=["campaigns"])


@router.get("/campaigns", responses=answers.of(list[CampaignView]))
def list_campaigns(board: TheBoard) -> Response:
    """Finished ones too, from the one that began first."""
    return answers.json([campaign_view(reader) for reader in every_campaign(board.context)])


@router.delete("/campaigns/{name}", status_code=204)
def delete_campaign(board: TheBoard, name: str) -> None:
    """For good, with its step logs and files. It must have finished."""
    with answers.looking_up():
        read_campaign(board.context, name)
    keeping.delete(board.context, name)


@router.post("/gates/{gate:path}/open", responses=answers.of(Gate))
def open_gate(board: TheBoard, gate: str, campaign: CampaignName = None) -> Response:
    """Lets the runs behind it start, although it has not passed."""
    with answers.looking_up():
        return answers.json(gates.override(board.context, gate, campaign))
