"""Gathers what the forecast needs from the store."""

from collections.abc import Iterable
from typing import Any

import msgspec

from hfr_celery import wording
from hfr_celery.core.forecast.facts import Facts, WhatIf
from hfr_celery.core.forecast.making import BookedForecast, make_forecast
from hfr_celery.core.forecast.summary import CampaignForecast
from hfr_celery.core.model.runs import Run
from hfr_celery.service.commands.operating import check_nodes
from hfr_celery.service.commands.testbed_control import find_testbed
from hfr_celery.store.connection import Store


def forecast(store: Store, what_if: WhatIf | None = None, runs: Iterable[Run] | None = None) -> BookedForecast:
    """`runs` are all of the current campaigns', for a caller that has them at hand."""
    if what_if:
        check_nodes(store, what_if.added_to_nodes)
        for name in what_if.without_testbeds:
            find_testbed(store, name)
    conditions = store.control.conditions()
    facts = Facts(
        conditions,
        store.campaigns.current(),
        store.runs.all() if runs is None else runs,
        store.learning.results_of_jobs,
        store.lab.machines(conditions.lab.on_machine),
        store.orders.all_holds(),
        store.learning.streaks(store.runs.transaction()),
        store.runs.gates(),
        is_managed=store.lab.is_watched(),
    )
    return make_forecast(facts, what_if)


def answer(forecast: CampaignForecast) -> dict[str, Any]:
    """The forecast with its conclusions, for JSON."""
    return msgspec.structs.asdict(forecast) | {
        "summary": wording.forecast(forecast),
        "finish_at": forecast.finish_at,
        "earliest": forecast.earliest,
        "latest": forecast.latest,
        "not_before": forecast.not_before,
        "bottleneck": forecast.bottleneck and forecast.bottleneck.node,
        "misses_deadline": forecast.misses_deadline,
        "deadline_state": forecast.deadline_state,
        "nodes": [msgspec.structs.asdict(node) | {"finish_at": node.finish_at} for node in forecast.nodes],
    }
