"""What `hfr apply` must change so that a campaign matches a plan."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import TypeVar

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.campaigns.edits import Edit, EditKind, has_or_nears_result, is_being_cancelled
from hfr_celery.core.campaigns.matching import WorkKeys, gating, is_as_wanted, pair
from hfr_celery.core.campaigns.values import breaks_constants, other_params, other_values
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


def abandoned(live: Iterable[Campaign], conditions: Conditions) -> list[Campaign]:
    """Those whose order has taken so long that its command may be dead. Two who carry out one order do no harm."""
    latest = conditions.now - min(conditions.policy.lease_time, _LONGEST_APPLY)
    return [campaign for campaign in live if campaign.applying_since is not None and campaign.applying_since < latest]


def difference(campaign: Campaign, runs: Iterable[Run], order: Order) -> Difference:
    """It is empty once its own changes are made, and can be worked out anew from any part of them.

    The `campaign` has the order's parameters and constants already.
    """
    return _Comparison(campaign, order).difference(runs)


def gates_begun_anew(found: Difference) -> set[str]:
    """The gates that get runs of other work, for which an earlier override does not hold."""
    gated = ((edit.wanted, edit.run) for edit in found.edits if edit.wanted and not edit.other_values)
    changed = (
        wanted
        for wanted, run in gated
        if wanted.spec.gate and (run.excluded or wanted.spec.full_identity != run.spec.full_identity)
    )
    return {wanted.spec.gate for wanted in (*found.added, *changed)}


class _Comparison:
    """Pairs runs with planned ones that are the same, then with those that have new values, and lets the rest go."""

    def __init__(self, campaign: Campaign, order: Order) -> None:
        self._campaign, self._order = campaign, order
        self._keys, self._found = WorkKeys(order.plan, campaign), Difference()

    def difference(self, runs: Iterable[Run]) -> Difference:
        plan = self._order.plan
        others: list[Run] = []
        have: dict[Hashable, list[Run]] = defaultdict(list)
        for run in runs:
            if not run.excluded or _can_be_restored(run):
                # A re-spin changes a constant, which spares all its runs the exact comparison.
                is_outdated = breaks_constants(run.spec, self._campaign)
                (others if is_outdated else have[self._keys.exact(run.spec)]).append(run)
        missing = self._match_exactly(have) if have else plan
        others += (run for same in have.values() for run in same)
        if alike := _grouped((run for run in others if not run.excluded or self._is_back(run)), self._keys.loose):
            missing = self._match_loosely(alike, missing)
        places = {id(wanted): place for place, wanted in enumerate(plan)} if missing else {}
        self._found.added = sorted(missing, key=lambda wanted: places[id(wanted)])
        return self._found

    def _match_exactly(self, have: dict[Hashable, list[Run]]) -> list[Wanted]:
        """Leaves in `have` the runs of other work, and returns the planned ones that no run stands for."""
        missing: list[Wanted] = []
        for key, planned in _grouped(self._order.plan, self._keys.exact).items():
            missing += self._match(have.pop(key), planned) if key in have else planned
        return missing

    def _match(self, same: list[Run], planned: list[Wanted]) -> list[Wanted]:
        same = _by_worth(same)
        pairs, left = pair(same[: len(planned)], planned)
        self._found.edits += filter(None, starmap(_adjustment, pairs))
        for run in same[len(planned) :]:
            if not run.excluded or self._is_back(run):
                self._let_go(run, ())
        return left

    def _match_loosely(self, others: dict[Hashable, list[Run]], missing: Sequence[Wanted]) -> list[Wanted]:
        plan, needed = self._order.plan, _grouped(missing, self._keys.loose)
        in_plan = needed if len(missing) == len(plan) else _grouped(plan, self._keys.loose)
        for key, alike in others.items():
            if key in in_plan:
                needed[key] = self._replace(_by_worth([run for run in alike if not run.excluded]), needed[key])
                continue
            for run in alike:
                # A constant may be anything, such as the kind of job, so its change alone takes no result away.
                if other_params(run.spec, self._campaign.params) and not self._may_stand(run):
                    self._exclude(run)
                else:
                    self._let_go(run, other_values(run.spec, self._campaign))
        return [wanted for planned in needed.values() for wanted in planned]

    def _replace(self, outdated: list[Run], needed: list[Wanted]) -> list[Wanted]:
        if standing := list(filter(self._may_stand, outdated)):
            needed, outdated = self._keep(standing, needed), [run for run in outdated if not self._may_stand(run)]
        fresh: list[Run] = []
        for run in outdated:
            if _is_fresh(run) and len(fresh) < len(needed):
                fresh.append(run)
            else:
                self._exclude(run)
        updated, left = pair(fresh, needed)
        for run, wanted in updated:
            self._found.edits.append(Edit(EditKind.UPDATED, run, wanted))
        return left

    def _keep(self, standing: list[Run], needed: list[Wanted]) -> list[Wanted]:
        def old_values(run: Run) -> tuple[str, ...]:
            return other_values(run.spec, self._campaign) or ("earlier steps or values",)

        kept, left = pair(standing[: len(needed)], needed)
        self._found.standing_in += len(kept)
        self._found.edits += filter(None, (_adjustment(run, wanted, old_values(run)) for run, wanted in kept))
        for run in standing[len(needed) :]:
            self._let_go(run, old_values(run))
        return left

    def _exclude(self, run: Run) -> None:
        if has_or_nears_result(run):
            self._found.edits.append(
                Edit(EditKind.SUPERSEDED, run, None, other_params(run.spec, self._campaign.params))
            )
        else:
            self._found.edits.append(Edit(EditKind.WITHDRAWN, run))

    def _let_go(self, run: Run, values: tuple[str, ...]) -> None:
        """For a run that stands for none of the plan's. A result of it counts, with these other `values`."""
        if run.state is State.QUEUED or not has_or_nears_result(run):
            self._found.edits.append(Edit(EditKind.WITHDRAWN, run, None, values if has_or_nears_result(run) else ()))
            return
        self._found.unplanned += 1
        if run.excluded or (run.other_values and not values):
            self._found.edits.append(Edit(EditKind.RESTORED, run, None, values))
        elif run.spec.gate or run.other_values != values:
            self._found.edits.append(Edit(EditKind.UNGATED if run.spec.gate else EditKind.KEPT, run, None, values))

    def _may_stand(self, run: Run) -> bool:
        return self._order.keep_finished and run.state is not State.QUEUED

    def _is_back(self, superseded: Run) -> bool:
        """It was superseded for its parameters, which are the campaign's again."""
        return bool(superseded.other_values) and superseded.spec.params.items() <= self._campaign.params.items()


def _adjustment(run: Run, wanted: Wanted, other_values: tuple[str, ...] = ()) -> Edit | None:
    """A run that has begun keeps its values, and follows the plan only in its gates."""
    if run.excluded or run.other_values != other_values:
        return Edit(EditKind.KEPT if other_values else EditKind.RESTORED, run, wanted, other_values)
    if run.state is not State.QUEUED:
        return None if gating(run) == gating(wanted) else Edit(EditKind.UPDATED, run, wanted, other_values)
    if is_as_wanted(run, wanted):
        return None
    return Edit(EditKind.UPDATED if run.prio == wanted.prio else EditKind.REPRIORITISED, run, wanted)


def _is_fresh(run: Run) -> bool:
    return run.state is State.QUEUED and not (run.attempts or run.strays)


def _can_be_restored(run: Run) -> bool:
    return run.excluded is Exclusion.SUPERSEDED and has_or_nears_result(run) and not is_being_cancelled(run)


def _by_worth(same: list[Run]) -> list[Run]:
    """Runs of the same work, in the order in which they are kept."""
    return sorted(same, key=_worth) if len(same) > 1 else same


def _worth(run: Run) -> tuple[int, int]:
    if has_or_nears_result(run):
        return (1 if run.excluded else 0, run.number)
    return (2 if run.state is State.QUEUED else 3, run.number)


def _grouped(items: Iterable[T], key: Callable[..., Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item.spec)].append(item)
    return groups
