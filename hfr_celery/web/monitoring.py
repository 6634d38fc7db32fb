"""`/healthz` and `/metrics`."""

from collections.abc import Iterable, Iterator, Sequence

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from msgspec import Struct
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hfr_celery.core.model.machines import TestbedStatus
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.service.queries import health
from hfr_celery.service.queries.overview import Overview, overview
from hfr_celery.store.connection import Store
from hfr_celery.web import answers
from hfr_celery.web.board import TheBoard

router = APIRouter(tags=["monitoring"])


class Health(Struct):
    detail: str


@router.get("/healthz", responses=answers.of(Health))
def check_health(board: TheBoard) -> Response:
    """200 while the ticks go on and all work that is due is being done, else 503. It never needs the token."""
    is_healthy, reason = health.check(board.store)
    return answers.json(Health(reason), 200 if is_healthy else 503)


@router.get("/metrics", response_class=PlainTextResponse)
def show_metrics(board: TheBoard) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(_Metrics(board.store)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        picture, conditions = overview(self._store), self._store.control.conditions()
        yield from _of_runs(picture)
        yield from _of_testbeds(picture)
        yield from _of_times(picture)
        pulses = (([role], last) for role, last in self._store.notices.pulses().items())
        yield _gauge("last_pulse_timestamp_seconds", "When a role last did its part of a tick", ["role"], pulses)
        blocks = (([scope], 1) for scope, block in conditions.blocks.items() if block.holds(conditions.now))
        yield _gauge("dispatch_blocked", "Present while dispatch is paused", ["scope"], blocks)
        needs = [alert.needs_person for alert in picture.alerts]
        alerts = [(["true"], needs.count(True)), (["false"], needs.count(False))]
        yield _gauge("alerts", "Alerts on the board", ["needs_person"], alerts)


def _of_runs(picture: Overview) -> Iterator[GaugeMetricFamily]:
    states = (([n.node, state], count) for n in picture.nodes for state, count in n.progress.states.items())
    yield _gauge("runs", "The campaign's runs", ["node", "state"], states)
    verdicts = (([n.node, verdict], n.progress.verdicts.get(verdict, 0)) for n in picture.nodes for verdict in Verdict)
    yield _gauge("verdicts", "The campaign's finished runs", ["node", "verdict"], verdicts)


def _of_testbeds(picture: Overview) -> Iterator[GaugeMetricFamily]:
    statuses = (([t.name, t.node, status], t.status is status) for t in picture.testbeds for status in TestbedStatus)
    yield _gauge("testbed_status", "1 for a testbed's status, else 0", ["testbed", "node", "status"], statuses)
    holds = (([t.name, t.node], t.hold is not None) for t in picture.testbeds)
    yield _gauge("testbed_held", "1 while a testbed is held, or is to be", ["testbed", "node"], holds)


def _of_times(picture: Overview) -> Iterator[GaugeMetricFamily]:
    campaign, forecast = picture.campaign, picture.forecast
    for name, meaning, time in (
        ("campaign_start", "When the campaign began", campaign.started_at if campaign else None),
        ("campaign_finish", "When the campaign finished", campaign.finished_at if campaign else None),
        ("campaign_deadline", "The campaign's deadline", campaign.deadline if campaign else None),
        ("forecast_finish", "When the campaign is expected to finish", forecast.finish_at if forecast else None),
    ):
        yield _gauge(f"{name}_timestamp_seconds", meaning, [], [] if time is None else [([], time)])


def _gauge(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"hfr_{name}", meaning, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family
