"""The whole picture. Its cost follows the lab and the active runs, not the size of the campaign."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from hfr_celery.core.campaigns.gates import Gate
from hfr_celery.core.forecast.summary import ALL, CampaignForecast
from hfr_celery.core.model.campaigns import Campaign, Progress, Tally
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView, TestbedView, run_view
from hfr_celery.service.queries import alerts, quiet, result_alerts, waiting
from hfr_celery.service.queries.alerts import Alert
from hfr_celery.service.queries.campaigns import CampaignReader, CampaignView, campaign_view, current_campaigns
from hfr_celery.service.queries.health_checks import check_alerts
from hfr_celery.service.queries.testbeds import testbed_views
from hfr_celery.store.connection import Store


class NodeView(Struct):
    node: str
    progress: Progress
    waiting_for: str | None  # why its next queued run has not started


class ActiveRun(Struct):
    run: RunView
    waiting_for: str | None


class Overview(Struct):
    now: float
    campaign: Campaign | None  # the first of `campaigns`
    finished: bool
    verdict: Verdict
    progress: Progress
    alerts: list[Alert]  # those that need a person first
    nodes: list[NodeView]
    active: list[ActiveRun]
    testbeds: list[TestbedView]
    forecast: CampaignForecast | None = field(name="outlook")
    campaigns: list[CampaignView] = field(default_factory=list)  # those that the figures above add up
    gates: list[Gate] = field(default_factory=list)


def overview(
    store: Store, known_problems: Mapping[str, str | None] | None = None, chosen: Sequence[CampaignReader] | None = None
) -> Overview:
    """Of the `chosen` campaigns, or else the current ones. `known_problems` replace the stored ones of their topics."""
    readers = current_campaigns(store) if chosen is None else chosen
    campaigns, names = [reader.campaign for reader in readers], {reader.campaign.name for reader in readers}
    conditions, tally = store.control.conditions(), Tally.from_counts(*(reader.tally().by_node for reader in readers))
    testbeds, all_active = testbed_views(store), list(store.runs.each(store.runs.active()))
    active = [run for run in all_active if run.campaign in names]
    finished = bool(campaigns) and all(campaign.is_over for campaign in campaigns)
    forecast, forecasts = _forecasts(store, campaigns)
    queues = store.runs.lengths([queue for queue in store.runs.queues() if queue.campaign in names])
    gates = {key: gate for key, gate in store.runs.gates().items() if gate.campaign in names}
    found = [
        *alerts.of_problems({**store.notices.problems(), **(known_problems or {})}),
        *alerts.of_processes(store, campaigns, conditions),
        *alerts.of_blocks(conditions, tally, active),
        *alerts.of_gates(gates, queues),
        *alerts.of_wishes(queues, conditions.lab),
        *alerts.of_deadlines(forecasts),
        *alerts.of_refusals(store, conditions),
        *alerts.of_nodes(tally, testbeds, conditions),
        *alerts.of_testbeds(testbeds, all_active, conditions),
        *quiet.alerts(store, conditions),
        *check_alerts(store, testbeds, conditions),
        *alerts.of_runs(active, conditions),
        *result_alerts.of_overruns(store, active, conditions),
        *result_alerts.of_missing_results(tally),
    ]
    nodes = [
        NodeView(node, Progress.of(counts), waiting.of_node(node, counts, queues, gates, testbeds, conditions))
        for node, counts in tally.by_node.items()
    ]
    return Overview(
        *(conditions.now, next(iter(campaigns), None), finished, tally.verdict, Progress.of(tally.overall)),
        alerts=sorted(found, key=lambda alert: not alert.needs_person),
        nodes=nodes,
        active=[
            ActiveRun(run_view(run, conditions.policy.log_url), waiting.of_active(run, conditions)) for run in active
        ],
        testbeds=testbeds,
        forecast=forecast,
        campaigns=list(map(campaign_view, readers)),
        gates=list(gates.values()),
    )


def _forecasts(
    store: Store, campaigns: Sequence[Campaign]
) -> tuple[CampaignForecast | None, dict[str, CampaignForecast]]:
    """For the campaigns together, and for each that is under way. Only workers keep them true."""
    stored = store.notices.forecasts() if store.lab.is_watched() else {}
    each = {
        c.name: replace(stored[c.name], deadline=c.deadline) for c in campaigns if c.name in stored and not c.is_over
    }
    return (stored.get(ALL) if each and len(campaigns) > 1 else next(iter(each.values()), None)), each
