"""The whole picture. Its cost follows the lab and the active runs, not the size of the campaign."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct, field

from hfr_celery.core.forecast.summary import CampaignForecast
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView, TestbedView, run_view
from hfr_celery.service.queries import alerts, waiting
from hfr_celery.service.queries.alerts import Alert
from hfr_celery.service.queries.testbeds import testbed_views
from hfr_celery.store.connection import Store


class Progress(Struct):
    total: int
    states: dict[State, int]
    verdicts: dict[Verdict, int]  # of the finished runs


class NodeView(Struct):
    node: str
    progress: Progress
    waiting_for: str | None  # why its next queued run has not started


class ActiveRun(Struct):
    run: RunView
    waiting_for: str | None


class Overview(Struct):
    now: float
    campaign: Campaign | None
    finished: bool
    verdict: Verdict
    progress: Progress
    alerts: list[Alert]  # those that need a person first
    nodes: list[NodeView]
    active: list[ActiveRun]
    testbeds: list[TestbedView]
    forecast: CampaignForecast | None = field(name="outlook")


def overview(store: Store, known_problems: Mapping[str, str | None] | None = None) -> Overview:
    """`known_problems` replace the stored ones of the same topics."""
    conditions, campaign, tally = store.control.conditions(), store.campaigns.current(), store.runs.tally()
    testbeds, active = testbed_views(store), list(store.runs.each(store.runs.active()))
    finished = bool(campaign and campaign.finished_at is not None)
    forecast = store.notices.forecast() if store.lab.is_watched() and not finished else None  # workers keep it true
    found = [
        *alerts.of_problems({**store.notices.problems(), **(known_problems or {})}),
        *alerts.of_processes(store, campaign, conditions),
        *alerts.of_blocks(conditions, tally),
        *alerts.of_findings(store, forecast, conditions),
        *alerts.of_nodes(tally, testbeds, conditions),
        *alerts.of_testbeds(testbeds, active, conditions),
        *alerts.of_runs(active, conditions),
    ]
    queues = store.runs.queues()
    nodes = [
        NodeView(node, _progress(counts), waiting.of_node(node, counts, queues, testbeds, conditions))
        for node, counts in tally.by_node.items()
    ]
    return Overview(
        *(conditions.now, campaign, finished, tally.verdict, _progress(tally.overall)),
        alerts=sorted(found, key=lambda alert: not alert.needs_person),
        nodes=nodes,
        active=[
            ActiveRun(run_view(run, conditions.policy.log_url), waiting.of_active(run, conditions)) for run in active
        ],
        testbeds=testbeds,
        forecast=forecast,
    )


def _progress(counts: Counter[str]) -> Progress:
    states = {state: counts[state] for state in State}
    return Progress(sum(states.values()), states, {verdict: counts[verdict] for verdict in Verdict if counts[verdict]})
