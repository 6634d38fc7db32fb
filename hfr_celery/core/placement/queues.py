"""Queued runs wait in queues, whose runs are all held back for the same reasons. Campaigns take turns among them."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from hfr_celery.core.campaigns import gates
from hfr_celery.core.campaigns.gates import Gates
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Run, urgency_of
from hfr_celery.core.model.wishes import Wish
from hfr_celery.core.placement.capacity import Candidate

LastStarts = Mapping[tuple[str, str], float]  # when a campaign last started a run on a node


class RunQueue(NamedTuple):
    campaign: str
    node: str
    workflow_ref: str
    needs: tuple[str, ...]
    wish: Wish | None = None  # None if its runs' jobs pick their own testbed


Heads = Mapping[RunQueue, Sequence[Candidate]]  # the runs at the front of each queue


def queue_of(run: Run) -> RunQueue:
    return RunQueue(run.campaign, run.spec.node, run.spec.workflow_ref, run.spec.needs, run.wish)


def open_queues(queues: Iterable[RunQueue], campaigns: Iterable[Campaign], known: Gates) -> list[RunQueue]:
    """Those that are behind no closed gate. While a plan is being applied, none of its campaign's is open."""
    settled = {campaign.name for campaign in campaigns if campaign.applying_since is None}
    return [q for q in queues if q.campaign in settled and not gates.closed(known, q.campaign, q.needs)]


def all_in(heads: Heads) -> list[Candidate]:
    return [candidate for head in heads.values() for candidate in head]


def only(heads: Heads, numbers: Container[int]) -> Heads:
    return {queue: [candidate for candidate in head if candidate.number in numbers] for queue, head in heads.items()}


def in_turn(heads: Heads, last_starts: LastStarts) -> list[Candidate]:
    """Ranks the candidates so that, within a priority, campaigns alternate. The one that has waited longest begins.

    Runs that wish for certain testbeds have turns of their own, since they may have to wait while others can start.
    """
    served: dict[str, float] = {}
    for queue in heads:
        served[queue.campaign] = max(served.get(queue.campaign, 0), last_starts.get((queue.campaign, queue.node), 0))
    if len(served) < 2:
        return all_in(heads)
    waiting = [(candidate, queue) for queue, head in heads.items() for candidate in head]
    turns: Counter[Hashable] = Counter()
    ordered = []
    for candidate, queue in sorted(waiting, key=lambda each: each[0]):
        urgency = urgency_of(candidate.rank)
        turns[line := (urgency, queue.campaign, queue.wish)] += 1
        ordered.append((urgency, turns[line], served[queue.campaign], candidate))
    return [candidate._replace(rank=place) for place, (*_, candidate) in enumerate(sorted(ordered))]
