"""Which campaign a plan goes into, and what `hfr run` does with a plan."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec.structs import replace

from hfr_celery.core.campaigns.values import other_values
from hfr_celery.core.model.campaigns import Campaign, PlanSummary, Wanted
from hfr_celery.core.model.runs import Event, Run, State
from hfr_celery.core.model.specs import Spec


class Start(Enum):
    """What `hfr run` does."""

    BEGIN = auto()  # a new campaign
    RESUME = auto()
    START_OVER = auto()  # cancel the campaign, then begin a new one
    REFUSE_EDITED = auto()  # the campaign has this plan's work on other terms
    REFUSE_OTHER = auto()  # the campaign has other work


class Exported(NamedTuple):
    """One campaign, as a JSON export shows it."""

    campaign: str | None  # its name; empty if HFR 0.1 wrote it, and None if CSIT's tool did
    runs: list[Run]  # those that are finished, or can be followed on
    work: set[tuple[Any, ...]]  # the full identities of all its runs
    is_finished: bool
    queued: Sequence[Run] = ()  # as the export shows them; GitHub may know better
    known_until: float = 0.0  # the time of its last event


def joined_by_default(live: Iterable[Campaign]) -> Campaign | None:
    """The campaign that work without a name goes into: the only one under way, or else the one that nobody named."""
    under_way = [campaign for campaign in live if campaign.finished_at is None]
    fitting = under_way if len(under_way) == 1 else [campaign for campaign in under_way if not campaign.is_named]
    return fitting[-1] if fitting else None


def joined(live: Sequence[Campaign], name: str | None) -> Campaign | None:
    """The campaign that a submission goes into. None if it begins one."""
    return next((c for c in live if c.name == name), None) if name else joined_by_default(live)


def meant_by(plan: PlanSummary, live: Sequence[Campaign]) -> Campaign | None:
    """The campaign under way that a plan without a name belongs to: by its work, by its file, or by default."""
    under_way = [campaign for campaign in live if campaign.finished_at is None]
    same_work = [campaign for campaign in under_way if plan.fingerprint in campaign.plans]
    same_file = [campaign for campaign in under_way if campaign.source == plan.source]
    found = (fitting[0] for fitting in (same_work, same_file) if len(fitting) == 1)
    return next(found, None) or joined_by_default(same_work or live)


def how_to_start(plan: PlanSummary, campaign: Campaign | None, unfinished: int, *, is_named: bool, new: bool) -> Start:
    """`campaign` is the one that was named, or else the one under way that the plan belongs to."""
    if campaign is None:
        return Start.BEGIN
    if new:
        return Start.START_OVER
    if plan.fingerprint in campaign.plans:
        return Start.RESUME if campaign.terms.get(plan.fingerprint, plan.terms) == plan.terms else Start.REFUSE_EDITED
    return Start.REFUSE_OTHER if unfinished or is_named else Start.BEGIN


def with_plan_added(campaign: Campaign, plan: PlanSummary) -> Campaign:
    """More work cannot put off the deadline, but a campaign that is opened again may be given a new one."""
    terms = {plan.fingerprint: plan.terms} if plan.fingerprint else {}
    is_over = campaign.finished_at is not None and plan.deadline is not None
    return replace(
        campaign,
        finished_at=None,
        source=campaign.source or plan.source,
        plans=list(dict.fromkeys([*campaign.plans, *terms])),
        terms=campaign.terms | terms,
        params=plan.params | campaign.params,
        constants=plan.constants if terms and not campaign.plans else campaign.constants,
        deadline=plan.deadline if is_over else min(filter(None, (campaign.deadline, plan.deadline)), default=None),
        has_steps=campaign.has_steps or plan.has_steps,
    )


def with_plan_applied(campaign: Campaign, plan: PlanSummary) -> Campaign:
    return replace(
        campaign,
        source=plan.source,
        plans=[plan.fingerprint],
        terms={plan.fingerprint: plan.terms},
        params=plan.params,
        deadline=plan.deadline,
        has_steps=campaign.has_steps or plan.has_steps,
    )


def has_same_plan(one: Campaign, other: Campaign) -> bool:
    """Of two records of one campaign: whether no other plan was applied in between."""
    return (one.terms, one.past_constants) == (other.terms, other.past_constants)


def queued_runs(campaign: Campaign, plan: Iterable[Wanted], first: int, now: float, source: str) -> list[Run]:
    history = [Event(now, None, State.QUEUED, f"submitted from {source}")]
    return [
        Run(number, wanted.spec, wanted.prio, history=history, campaign=campaign.name)
        for number, wanted in enumerate(plan, first)
    ]


def may_take_over(exported: Exported, plan: Iterable[Wanted], name: str | None, live: Iterable[Campaign]) -> bool:
    """Results stand in for a plan's runs once, after CSIT's tool or a lost store, and never for another plan's."""
    if name and exported.campaign:
        return exported.campaign == name
    if not all(campaign.is_over for campaign in live):
        return False
    if exported.campaign is None:
        return True
    return not exported.is_finished and all(not exported.work.isdisjoint(_exported_as(w.spec)) for w in plan)


def runs_for(
    campaign: Campaign, plan: Sequence[Wanted], earlier: Exported | None, first: int, now: float, summary: PlanSummary
) -> list[Run]:
    """The `earlier` runs, then the planned ones. An earlier run stands for one of the same work, and gets its spec.

    The `campaign` has the plan added already.
    """
    taken = [
        replace(run, number=n, campaign=campaign.name) for n, run in enumerate(earlier.runs if earlier else (), first)
    ]
    doing: dict[tuple[Any, ...], list[Run]] = defaultdict(list)
    for run in taken:
        if summary.fingerprint and not run.excluded:
            doing[run.spec.full_identity].append(run)
    rest = []
    for wanted in plan:
        if doing and (same := next(filter(None, map(doing.get, _exported_as(wanted.spec))), None)):
            same.pop().spec = wanted.spec
        else:
            rest.append(wanted)
    runs = taken + queued_runs(campaign, rest, first + len(taken), now, summary.source)
    for run in runs:
        run.other_values = run.other_values or other_values(run.spec, campaign)
    return runs


def _exported_as(spec: Spec) -> tuple[tuple[Any, ...], ...]:
    """The full identities that an export's run of this work can have. Those of CSIT's tool have no steps."""
    return (spec.full_identity, (spec.identity, ""))
