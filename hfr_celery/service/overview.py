"""The whole picture. Its cost follows the lab and the active runs, not the size of the campaign."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from hfr_celery.core.campaigns import Campaign
from hfr_celery.core.outlook import Outlook
from hfr_celery.core.runs import State
from hfr_celery.core.verdicts import Verdict
from hfr_celery.core.views import RunView, TestbedView, run_view
from hfr_celery.service import alerts, waiting
from hfr_celery.service.alerts import Alert
from hfr_celery.service.testbeds import testbed_views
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
    outlook: Outlook | None


def overview(store: Store, known_problems: Mapping[str, str | None] | None = None) -> Overview:
    """`known_problems` replace the stored ones of the same topics."""
    at, campaign, tally = store.control.conditions(), store.campaigns.current(), store.runs.tally()
    testbeds, active = testbed_views(store), list(store.runs.each(store.runs.active()))
    finished = bool(campaign and campaign.finished_at is not None)
    outlook = store.notices.outlook() if store.lab.is_watched() and not finished else None  # workers keep it true
    found = [
        *alerts.of_problems({**store.notices.problems(), **(known_problems or {})}),
        *alerts.of_processes(store, campaign, at),
        *alerts.of_blocks(at, tally),
        *alerts.of_findings(store, outlook, at),
        *alerts.of_nodes(tally, testbeds, at),
        *alerts.of_testbeds(testbeds, active, at),
        *alerts.of_runs(active, at),
    ]
    queues = store.runs.queues()
    nodes = [
        NodeView(node, _progress(counts), waiting.of_node(node, counts, queues, testbeds, at))
        for node, counts in tally.by_node.items()
    ]
    return Overview(
        *(at.now, campaign, finished, tally.verdict, _progress(tally.overall)),
        alerts=sorted(found, key=lambda alert: not alert.needs_person),
        nodes=nodes,
        active=[ActiveRun(run_view(run, at.policy.log_url), waiting.of_active(run, at)) for run in active],
        testbeds=testbeds,
        outlook=outlook,
    )


def _progress(counts: Counter[str]) -> Progress:
    states = {state: counts[state] for state in State}
    return Progress(sum(states.values()), states, {verdict: counts[verdict] for verdict in Verdict if counts[verdict]})
