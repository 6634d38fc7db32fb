"""Gathers what the forecast needs from the store, and sums up its result."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from hfr_celery import wording
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.campaigns.gates import GateState, Standing, standing_of
from hfr_celery.core.forecast.bookings import Booking, Outset, Work, play
from hfr_celery.core.forecast.durations import job_of, usual_seconds
from hfr_celery.core.forecast.summary import ALL, CampaignForecast, NodeForecast
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.core.model.machines import Problem, TestbedStatus
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.views import TestbedView
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.queues import RunQueue, queue_of
from hfr_celery.service.commands.operating import check_nodes
from hfr_celery.service.commands.testbed_control import find_testbed
from hfr_celery.service.queries.testbeds import testbed_views
from hfr_celery.store.connection import Store


@dataclass(frozen=True)
class WhatIf:
    without_testbeds: Sequence[str] = ()
    added_to_nodes: Sequence[str] = ()  # one more machine for each
    dropped_prios: Sequence[int] = ()


class BookedForecast(NamedTuple):
    by_campaign: dict[str, CampaignForecast]  # of the current ones, and under ALL of them together
    bookings: list[Booking]  # only of runs whose duration is known

    def of(self, campaigns: Sequence[Campaign]) -> CampaignForecast:
        """Of one campaign, which may be a finished one, or of all that are current."""
        if len(campaigns) != 1:
            return self.by_campaign[ALL]
        campaign, made_at = campaigns[0], self.by_campaign[ALL].made_at
        return self.by_campaign.get(campaign.name) or CampaignForecast(
            made_at, [], campaign.deadline, [], campaign.finished_at
        )


class _Remaining(NamedTuple):
    candidate: Candidate
    job: str
    estimate: float | None
    started_at: float | None
    queue: RunQueue
    gate: str


def forecast(store: Store, what_if: WhatIf | None = None, runs: Iterable[Run] | None = None) -> BookedForecast:
    """`runs` are all of the current campaigns', for a caller that has them at hand."""
    what_if, conditions, testbeds = what_if or WhatIf(), store.control.conditions(), testbed_views(store)
    outset, assumptions = _outset(store, what_if, testbeds, conditions)
    remaining = [
        _Remaining(
            Candidate(run.rank, run.number, run.spec.node, run.spec.is_experiment),
            job_of(run.spec),
            run.spec.estimate,
            run.current.started_at if run.current else None,
            queue_of(run),
            run.spec.gate if standing_of(run) is Standing.PENDING else "",
        )
        for run in (store.runs.all() if runs is None else runs)
        if run.current or (run.state is State.QUEUED and run.prio not in what_if.dropped_prios)
    ]
    learned = store.learning.results_of_jobs({run.job for run in remaining})
    usual = {job: usual_seconds(results) for job, results in learned.items()}
    seconds = {run.candidate.number: usual[run.job] or run.estimate for run in remaining}
    machine_of = {testbed.run: testbed.machine for testbed in testbeds}
    queued = []
    gates = store.runs.gates()
    outset.failed_gates = {key for key, gate in gates.items() if gate.state is GateState.FAILED}
    for candidate, *_, started_at, queue, gate_id in remaining:
        if (gate := gates.get((queue.campaign, gate_id))) and not gate.is_open:
            outset.gate_of[candidate.number] = (queue.campaign, gate_id)
        takes = seconds[candidate.number] or 0.0  # so that what is known still gives a lower bound
        if started_at is None:
            queued.append(Work(candidate, takes, queue))
        else:
            end = max(started_at + takes, conditions.now)
            outset.under_way.append(
                Booking(candidate.number, candidate.node, machine_of.get(candidate.number), started_at, end)
            )
    bookings = play(outset, queued)
    assumptions += ["the gates' runs pass"] if outset.gate_of else []

    def summed_up(own: Sequence[_Remaining], campaign: Campaign | None) -> CampaignForecast:
        numbers = {run.candidate.number for run in own}
        nodes = _nodes(own, seconds, [booking for booking in bookings if booking.run in numbers])
        needed = {(queue.campaign, gate_id) for queue in {run.queue for run in own} for gate_id in queue.needs}
        failed = tuple(sorted(gate_id for _, gate_id in needed & outset.failed_gates))
        deadline, finished_at = (campaign.deadline, campaign.finished_at) if campaign else (None, None)
        return CampaignForecast(conditions.now, nodes, deadline, assumptions, finished_at, failed)

    each = {
        c.name: summed_up([r for r in remaining if r.queue.campaign == c.name], c) for c in store.campaigns.current()
    }
    together = next(iter(each.values())) if len(each) == 1 else summed_up(remaining, None)
    return BookedForecast(each | {ALL: together}, [booking for booking in bookings if seconds[booking.run]])


def _outset(
    store: Store, what_if: WhatIf, testbeds: Sequence[TestbedView], conditions: Conditions
) -> tuple[Outset, list[str]]:
    check_nodes(store, what_if.added_to_nodes)
    lab, slots = store.lab.layout(), conditions.policy.slots
    added = []
    for number, node in enumerate(what_if.added_to_nodes):
        if node in slots:
            slots[node] += 1
        else:
            added.append(Testbed(f"~added {number}", node, "added", number))
    outset = Outset(conditions.now, Lab([*lab.testbeds, *added]), conditions.policy)
    outset.out_of_use = {find_testbed(store, name)[0].machine for name in what_if.without_testbeds}
    assumptions = []
    for testbed in {testbed.machine: testbed for testbed in reversed(testbeds)}.values():
        if testbed.hold and (until := testbed.hold.expected_end(conditions.now)):
            outset.free_at[testbed.machine] = max(until, conditions.now)
        elif testbed.hold or testbed.problem_kind is Problem.UNREACHABLE:
            outset.out_of_use.add(testbed.machine)
            assumptions.append(f"{testbed.name} stays {'held' if testbed.hold else 'unreachable'}")
        elif testbed.status is TestbedStatus.RESERVED and testbed.run is None:
            assumptions.append(f"{testbed.name}, which somebody else has, is free at once")
    if any(block.holds(conditions.now) for block in conditions.blocks.values()):
        assumptions.append("the pause in dispatching ends at once")
    return outset, assumptions


def _nodes(
    remaining: Sequence[_Remaining], seconds: Mapping[int, float | None], bookings: Sequence[Booking]
) -> list[NodeForecast]:
    runs = Counter(run.candidate.node for run in remaining)
    unknown = Counter(run.candidate.node for run in remaining if seconds[run.candidate.number] is None)
    booked = Counter(booking.node for booking in bookings)
    ends: dict[str, float] = {}
    for booking in bookings:
        if unknown[booking.node] < runs[booking.node]:
            ends[booking.node] = max(ends.get(booking.node, 0), booking.end)
    return [
        NodeForecast(node, runs[node], unknown[node], runs[node] - booked[node], ends.get(node))
        for node in sorted(runs)
    ]


def answer(forecast: CampaignForecast) -> dict[str, Any]:
    """The forecast with its conclusions, for JSON."""
    return msgspec.structs.asdict(forecast) | {
        "summary": wording.forecast(forecast),
        "finish_at": forecast.finish_at,
        "not_before": forecast.not_before,
        "bottleneck": forecast.bottleneck and forecast.bottleneck.node,
        "misses_deadline": forecast.misses_deadline,
        "nodes": [msgspec.structs.asdict(node) | {"finish_at": node.finish_at} for node in forecast.nodes],
    }
