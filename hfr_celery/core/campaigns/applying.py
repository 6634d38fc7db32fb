"""What `hfr apply` must change so that a campaign matches a plan."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.campaigns.edits import Edit, EditKind, has_result, is_being_cancelled
from hfr_celery.core.campaigns.matching import (
    Pair,
    WorkKeys,
    constants_of,
    gating,
    is_as_wanted,
    old_values_in,
    pair,
    values_of,
)
from hfr_celery.core.model.campaigns import Campaign, Wanted
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Exclusion, Run, State

T = TypeVar("T", Run, Wanted)

_LONGEST_APPLY = 15  # seconds
_EXCLUDING = (EditKind.WITHDRAWN, EditKind.SUPERSEDED)


class Order(Record):
    """A plan that is being applied. It is stored first, so that a worker can finish what a dead command began."""

    source: str
    plan: list[Wanted]
    keep_finished: bool = False


@dataclass
class Difference:
    added: list[Wanted] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    standing_in: int = 0  # runs with old values that stand, as --keep-finished asks
    unplanned: int = 0  # runs that the plan does not ask for, and whose results count all the same

    @property
    def growth(self) -> int:
        """Of the number of unfinished runs."""
        leaving = (edit.run for edit in self.edits if edit.kind in _EXCLUDING)
        return len(self.added) - sum(run.state is not State.FINISHED for run in leaving)

    def __bool__(self) -> bool:
        return bool(self.added or self.edits)


def past_constants(campaign: Campaign, runs: Iterable[Run], order: Order) -> dict[str, list[str]]:
    """The campaign's, with the constant inputs that this order changes. By them `difference` knows an old value."""
    before, past = constants_of(run.spec for run in runs if not run.excluded), dict(campaign.past_constants)
    for key, value in constants_of(wanted.spec for wanted in order.plan).items():
        if (old := before.get(key, value)) != value or key in past:
            past[key] = sorted({*past.get(key, ()), old, value})
    return past


def abandoned(live: Iterable[Campaign], conditions: Conditions) -> list[Campaign]:
    """Those whose order has taken so long that its command may be dead. Two who carry out one order do no harm."""
    latest = conditions.now - min(conditions.policy.lease_time, _LONGEST_APPLY)
    return [campaign for campaign in live if campaign.applying_since is not None and campaign.applying_since < latest]


def difference(campaign: Campaign, runs: Iterable[Run], order: Order) -> Difference:
    """It is empty once its own changes are made, and can be worked out anew from any part of them."""
    keys, found = WorkKeys(order.plan, campaign.past_constants), Difference()
    have = _grouped((run for run in runs if not run.excluded or _can_be_restored(run)), keys.exact)
    pairs: list[Pair] = []
    missing: list[Wanted] = []
    surplus: list[Run] = []
    for key, planned in _grouped(order.plan, keys.exact).items():
        if key not in have:
            missing += planned
            continue
        same = sorted(have.pop(key), key=_worth)
        paired, left = pair(same[: len(planned)], planned)
        pairs += paired
        missing += left
        surplus += (run for run in same[len(planned) :] if not run.excluded)
    found.edits += filter(None, (_adjustment(run, wanted) for run, wanted in pairs))
    others = _grouped((run for same in have.values() for run in same if not run.excluded), keys.loose)
    if others:
        missing = _replace_outdated(found, others, missing, keys, order)
    for run in surplus:
        _let_go(found, run, order)
    for run in (run for alike in others.values() for run in alike):
        _let_go(found, run, order, keys.old_values_of(run))
    places = {id(wanted): place for place, wanted in enumerate(order.plan)} if missing else {}
    found.added = sorted(missing, key=lambda wanted: places[id(wanted)])
    return found


def gates_begun_anew(found: Difference) -> set[str]:
    """The gates that get runs of other work, for which an earlier override does not hold."""
    gated = ((edit.wanted, edit.run) for edit in found.edits if edit.wanted and not edit.old_values)
    changed = (
        wanted
        for wanted, run in gated
        if wanted.spec.gate and (run.excluded or wanted.spec.identity != run.spec.identity)
    )
    return {wanted.spec.gate for wanted in (*found.added, *changed)}


def _replace_outdated(
    found: Difference, others: dict[Hashable, list[Run]], missing: Sequence[Wanted], keys: WorkKeys, order: Order
) -> list[Wanted]:
    """Deals with the `others` that the plan now has with new values, and returns what is still missing."""
    needed = _grouped(missing, keys.loose)
    in_plan = needed if len(missing) == len(order.plan) else _grouped(order.plan, keys.loose)
    for key in [key for key in others if key in in_plan]:
        outdated, left = sorted(others.pop(key), key=_worth), needed[key]
        if order.keep_finished:
            left = _keep(found, [run for run in outdated if run.state is not State.QUEUED], left, in_plan[key], order)
            outdated = [run for run in outdated if run.state is State.QUEUED]
        updated, needed[key] = pair([run for run in outdated if _is_fresh(run)][: len(left)], left)
        found.edits += [Edit(EditKind.UPDATED, run, wanted) for run, wanted in updated]
        settled = {run.number for run, _ in updated}
        for run in outdated:
            if run.number not in settled:
                found.edits.append(Edit(EditKind.SUPERSEDED if has_result(run) else EditKind.WITHDRAWN, run))
    return [wanted for planned in needed.values() for wanted in planned]


def _keep(
    found: Difference, begun: list[Run], needed: list[Wanted], planned: list[Wanted], order: Order
) -> list[Wanted]:
    """Lets runs with old values stand for the `needed` ones among the `planned`, and returns those that are left."""
    current = values_of(wanted.spec for wanted in planned)
    kept, left = pair(begun[: len(needed)], needed)
    found.standing_in += len(kept)
    found.edits += filter(None, (_adjustment(run, wanted, old_values_in(run.spec, current)) for run, wanted in kept))
    for run in begun[len(needed) :]:
        _let_go(found, run, order, old_values_in(run.spec, current))
    return left


def _let_go(found: Difference, run: Run, order: Order, old_values: tuple[str, ...] = ()) -> None:
    """For a run that stands for none of the plan's."""
    is_queued = run.state is State.QUEUED
    if old_values and has_result(run) and (is_queued or not order.keep_finished):
        found.edits.append(Edit(EditKind.SUPERSEDED, run))
    elif is_queued or not has_result(run):
        found.edits.append(Edit(EditKind.WITHDRAWN, run))
    else:
        found.unplanned += 1
        if run.spec.gate:
            found.edits.append(Edit(EditKind.UNGATED, run, None, old_values))
        elif run.old_values != old_values:
            found.edits.append(Edit(EditKind.KEPT if old_values else EditKind.RESTORED, run, None, old_values))


def _adjustment(run: Run, wanted: Wanted, old_values: tuple[str, ...] = ()) -> Edit | None:
    """A run that has begun keeps its values, and follows the plan only in its gates."""
    if run.excluded or run.old_values != old_values:
        return Edit(EditKind.KEPT if old_values else EditKind.RESTORED, run, wanted, old_values)
    if run.state is not State.QUEUED:
        return None if gating(run) == gating(wanted) else Edit(EditKind.UPDATED, run, wanted, old_values)
    if is_as_wanted(run, wanted):
        return None
    return Edit(EditKind.UPDATED if run.prio == wanted.prio else EditKind.REPRIORITISED, run, wanted)


def _is_fresh(run: Run) -> bool:
    return run.state is State.QUEUED and not (run.attempts or run.strays)


def _can_be_restored(run: Run) -> bool:
    return run.excluded is Exclusion.SUPERSEDED and has_result(run) and not is_being_cancelled(run)


def _worth(run: Run) -> tuple[int, int]:
    """Among runs of the same work, the order in which they are kept."""
    if has_result(run):
        return (1 if run.excluded else 0, run.number)
    return (2 if run.state is State.QUEUED else 3, run.number)


def _grouped(items: Iterable[T], key: Callable[..., Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item.spec)].append(item)
    return groups
