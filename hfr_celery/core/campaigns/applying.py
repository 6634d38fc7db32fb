"""What `hfr apply` must change so that a campaign matches a plan, and making those changes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.campaigns.matching import Pair, WorkKeys, constants_of, gating, is_as_wanted, pair
from hfr_celery.core.lifecycle import states
from hfr_celery.core.model.campaigns import Campaign, Wanted
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Conclusion, Exclusion, Run, State

T = TypeVar("T", Run, Wanted)

_LONGEST_APPLY = 15  # seconds


class Order(Record):
    """A plan that is being applied. It is stored first, so that a worker can finish what a dead command began."""

    source: str
    plan: list[Wanted]
    keep_finished: bool = False


class EditKind(StrEnum):
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"
    RESTORED = "restored"  # it was superseded, and the plan has gone back to its values
    REPRIORITISED = "reprioritised"
    UPDATED = "updated"  # it gets new values, steps or gates


class Edit(NamedTuple):
    kind: EditKind
    run: Run  # as it was when the edit was decided
    wanted: Wanted | None = None


@dataclass
class Difference:
    added: list[Wanted] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    standing_in: int = 0  # runs with old values that stand, as --keep-finished asks
    unplanned: int = 0  # runs that the plan does not ask for, and whose results count all the same

    @property
    def growth(self) -> int:
        """Of the number of unfinished runs."""
        return len(self.added) - sum(not edit.wanted and edit.run.state is not State.FINISHED for edit in self.edits)

    def __bool__(self) -> bool:
        return bool(self.added or self.edits)


def past_constants(campaign: Campaign, runs: Iterable[Run], order: Order) -> dict[str, list[str]]:
    """The campaign's, with the constant inputs that this order changes. By them `difference` knows an old value."""
    before, past = constants_of(run.spec for run in runs if not run.excluded), dict(campaign.past_constants)
    for key, value in constants_of(wanted.spec for wanted in order.plan).items():
        if (old := before.get(key, value)) != value:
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
    for run in [*surplus, *(run for alike in others.values() for run in alike)]:
        _let_go(found, run)
    places = {id(wanted): place for place, wanted in enumerate(order.plan)} if missing else {}
    found.added = sorted(missing, key=lambda wanted: places[id(wanted)])
    return found


def is_still_valid(edit: Edit, run: Run) -> bool:
    """Whether the run is, for this purpose, as it was when the edit was decided."""
    seen = edit.run
    return (run.state, run.excluded, len(run.attempts)) == (seen.state, seen.excluded, len(seen.attempts))


def edited(edit: Edit, now: float, source: str) -> Run:
    """Leaves the edit's own run as it is. No edit touches an attempt, so the two share theirs."""
    run = replace(edit.run, history=[*edit.run.history])
    if edit.wanted:
        _follow_plan(run, edit.wanted, now, source)
    elif edit.kind is EditKind.SUPERSEDED:
        states.exclude(run, Exclusion.SUPERSEDED, now, f"superseded: {source} has new values for it")
    elif _has_result(run):
        states.drop(run, now, f"its retry is withdrawn: {source} no longer asks for it")
    else:
        states.exclude(run, Exclusion.WITHDRAWN, now, f"withdrawn: {source} no longer asks for it")
    return run


def gates_begun_anew(found: Difference) -> set[str]:
    """The gates that get runs of other work, for which an earlier override does not hold."""
    gated = ((wanted, run) for _, run, wanted in found.edits if wanted and wanted.spec.gate)
    changed = (wanted for wanted, run in gated if wanted.spec.identity != run.spec.identity)
    return {wanted.spec.gate for wanted in (*found.added, *changed)}


def _replace_outdated(
    found: Difference, others: dict[Hashable, list[Run]], missing: Sequence[Wanted], keys: WorkKeys, order: Order
) -> list[Wanted]:
    """Deals with the `others` that the plan now has with new values, and returns what is still missing."""
    needed = _grouped(missing, keys.loose)
    in_plan = needed.keys() if len(missing) == len(order.plan) else _grouped(order.plan, keys.loose).keys()
    for key in [key for key in others if key in in_plan]:
        outdated = sorted(others.pop(key), key=_worth)
        standing = [run for run in outdated if run.state is not State.QUEUED] if order.keep_finished else []
        fresh = [run for run in outdated if _is_fresh(run)]
        kept, left = pair(standing[: len(needed[key])], needed[key])
        updated, needed[key] = pair(fresh[: len(left)], left)
        found.standing_in += len(kept)
        found.edits += filter(None, (_adjustment(run, wanted) for run, wanted in kept))
        found.edits += (Edit(EditKind.UPDATED, run, wanted) for run, wanted in updated)
        settled = {run.number for run, _ in (*kept, *updated)}
        for run in (run for run in outdated if run.number not in settled):
            if _has_result(run) and (run.state is State.QUEUED or not order.keep_finished):
                found.edits.append(Edit(EditKind.SUPERSEDED, run))
            else:
                _let_go(found, run)
    return [wanted for planned in needed.values() for wanted in planned]


def _let_go(found: Difference, run: Run) -> None:
    if run.state is State.QUEUED or not _has_result(run):
        found.edits.append(Edit(EditKind.WITHDRAWN, run))
    else:
        found.unplanned += 1


def _adjustment(run: Run, wanted: Wanted) -> Edit | None:
    """A run that has begun keeps its values, and follows the plan only in its gates."""
    if run.excluded:
        return Edit(EditKind.RESTORED, run, wanted)
    if run.state is not State.QUEUED:
        return None if gating(run) == gating(wanted) else Edit(EditKind.UPDATED, run, wanted)
    if is_as_wanted(run, wanted):
        return None
    return Edit(EditKind.UPDATED if run.prio == wanted.prio else EditKind.REPRIORITISED, run, wanted)


def _follow_plan(run: Run, wanted: Wanted, now: float, source: str) -> None:
    if run.excluded:
        run.excluded = None
        states.note(run, now, f"it counts again: {source} has gone back to its values")
    if run.state is not State.QUEUED:
        run.spec = replace(run.spec, gate=wanted.spec.gate, needs=wanted.spec.needs)
        return
    change = "updated" if run.prio == wanted.prio else f"priority changed from {run.prio} to {wanted.prio}"
    states.note(run, now, f"{change} by {source}")
    run.spec, run.prio = wanted.spec, wanted.prio


def _has_result(run: Run) -> bool:
    """It has one, it is on its way to one, or it had one before it was retried."""
    if run.state is State.QUEUED:
        attempt = run.attempt(run.earlier.hfr_id) if run.earlier else None
        return bool(
            run.earlier and attempt and run.earlier.conclusion is not Conclusion.CANCELLED and not attempt.no_result
        )
    return run.current is not None or not (run.conclusion is Conclusion.CANCELLED or run.no_result)


def _is_fresh(run: Run) -> bool:
    return run.state is State.QUEUED and not (run.attempts or run.strays)


def _can_be_restored(run: Run) -> bool:
    return run.excluded is Exclusion.SUPERSEDED and _has_result(run)


def _worth(run: Run) -> tuple[int, int]:
    """Among runs of the same work, the order in which they are kept."""
    if _has_result(run):
        return (1 if run.excluded else 0, run.number)
    return (2 if run.state is State.QUEUED else 3, run.number)


def _grouped(items: Iterable[T], key: Callable[..., Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item.spec)].append(item)
    return groups
