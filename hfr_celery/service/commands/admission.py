"""Adds runs to a campaign, or begins one with them."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from hfr_celery import wording
from hfr_celery.config.document import Document
from hfr_celery.config.topology import TopologyFolder
from hfr_celery.core.campaigns import admitting, naming
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.policy import NO_NODE
from hfr_celery.core.model.runs import Run
from hfr_celery.core.phrases import counted
from hfr_celery.errors import InputError
from hfr_celery.github.errors import BackingOffError, RateLimitedError, UnavailableError
from hfr_celery.planning.batch import Batch
from hfr_celery.planning.online import check_workflows
from hfr_celery.planning.reading import MAX_RUNS, raise_faults, read_batch
from hfr_celery.queues import Task
from hfr_celery.service.campaigns import keeping, loading, takeover
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.github import availability
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError
from hfr_celery.store.vault import Vault


class Receipt(NamedTuple):
    numbers: range  # of the runs that were added
    campaign: str
    kept: int = 0  # planned runs that were taken over from an export
    is_repeat: bool = False  # the campaign already had this plan
    is_new: bool = False  # they have begun the campaign
    deadline: float | None = None  # the campaign's

    def summary(self) -> dict[str, int | str]:
        numbers = self.numbers
        bounds = {"first": numbers[0], "last": numbers[-1]} if numbers else {}
        return {"added": len(numbers), "kept": self.kept, **bounds, "campaign": self.campaign}


def read_request(
    context: ServiceContext, document: Document, params: Mapping[str, Any], campaign: str | None = None
) -> Batch:
    """The checked batch for a service, whose testbeds are those that its watcher knows or will find."""
    settings = context.settings
    files, topology_faults = TopologyFolder(settings.dir_testbeds).read()
    testbeds = (*context.store.lab.layout().testbeds, *(file.testbed for file in files))
    lab = Lab({(testbed.name, testbed.node): testbed for testbed in testbeds}.values())
    batch = read_batch(document, settings, lab, params)
    if {run.spec.node for run in batch.runs} - {NO_NODE, *lab.nodes, *(settings.slots or ())}:
        batch.faults += topology_faults  # only then, since the folder may be on the workers' host alone
    batch.campaign = campaign or batch.campaign
    check_on_github(context, batch)
    return batch


def check_on_github(context: ServiceContext, batch: Batch) -> None:
    """Raises the batch's faults. While GitHub is away, the check is left to the first dispatch."""
    try:
        if batch.has_workflows:
            check_workflows(batch, context.github)
    except (UnavailableError, RateLimitedError, BackingOffError) as error:
        if isinstance(error, RateLimitedError):
            availability.note_failure(context, error)
        batch.warnings.append(f"the plan is not checked against its workflows: {error}")
    except availability.FAILURES:
        raise_faults(batch)
        raise
    raise_faults(batch)


def submit(
    context: ServiceContext,
    batch: Batch,
    request_id: str = "",
    *,
    is_plan: bool = True,
    joining: bool = True,
    taking_over: bool = True,
) -> Receipt:
    """All or nothing, and only once for one `request_id`. Without `joining`, a batch with no name begins a campaign."""
    store, request_id = context.store, request_id or secrets.token_hex(8)
    plan = batch.summary if is_plan else replace(batch.summary, fingerprint="")
    store.server.require_fit()
    recovery.restore(context)
    if joining and (restored := _restored_with(store, plan.fingerprint, batch.campaign)):
        batch.warnings.append("HFR has restored this plan's runs after Redis lost them. Submit it again to add more")
        return Receipt(range(0), restored.name, len(batch.runs), deadline=restored.deadline)
    programs = stored_programs(context, batch)
    store.control.set_policy(context.settings.policy)
    while True:
        if batch.campaign:
            loading.load(context, batch.campaign)
        try:
            with store.campaigns.admission(context.archive.last_number()) as step:
                if added := step.earlier_answer(request_id):
                    return Receipt(range(added.start, added.stop), added.campaign)
                check_size(store, len(batch.runs))
                now = store.control.now()
                joined = admitting.joined(step.live, batch.campaign) if joining or batch.campaign else None
                _refuse_while_applying(joined)
                earlier = None if joined or not taking_over else takeover.runs_to_take_over(context, batch, step.live)
                campaign = joined or _new_campaign(
                    context, batch, batch.campaign or (earlier and earlier.campaign), now
                )
                updated = admitting.with_plan_added(campaign, plan)
                runs = admitting.runs_for(updated, batch.wanted, earlier, step.next_number, now, plan)
                step.commit(request_id, updated, runs, programs, batch.routes)
        except ConflictError:
            continue
        recovery.back_up_change(context)
        batch.warnings += _other_values_in(runs)
        context.send(Task.TICK, extra=True)
        numbers = range(step.next_number + (len(earlier.runs) if earlier else 0), step.next_number + len(runs))
        is_repeat = plan.fingerprint in campaign.plans
        return Receipt(numbers, campaign.name, len(batch.runs) - len(numbers), is_repeat, not joined, updated.deadline)


def stored_programs(context: ServiceContext, batch: Batch) -> dict[str, Any]:
    vault = Vault(context.environment.state_dir)
    return {key: vault.conceal(msgspec.to_builtins(program)) for key, program in batch.programs.items()}


def check_size(store: Store, more: int) -> None:
    if store.runs.tally().unfinished + more > MAX_RUNS:
        raise InputError(f"the campaigns would have more than the limit of {MAX_RUNS:,} unfinished runs")


def _restored_with(store: Store, fingerprint: str, name: str | None) -> Campaign | None:
    """Whoever sees that Redis has lost a campaign submits its plan again, and does not want its runs twice."""
    campaign = admitting.joined(store.campaigns.live(), name)
    return (
        campaign
        if campaign and fingerprint in campaign.plans and store.doubts.take_restored_plan(fingerprint)
        else None
    )


def _other_values_in(runs: Iterable[Run]) -> Iterator[str]:
    for values, count in Counter(run.other_values for run in runs if run.other_values and not run.excluded).items():
        yield (
            f"the campaign gets {counted(count, 'run')} with {' '.join(values)}, which is not its own value. "
            "The report will say so, and `hfr apply` makes the campaign match one plan"
        )


def _refuse_while_applying(campaign: Campaign | None) -> None:
    if campaign and campaign.applying_since is not None:
        advice = "try again in a moment, or run `hfr apply` again if HFR is not running"
        raise InputError(f"a plan is being applied to the campaign '{campaign.name}'; {advice}")


def _new_campaign(context: ServiceContext, batch: Batch, name: str | None, now: float) -> Campaign:
    is_taken = partial(keeping.is_taken, context)
    if name and is_taken(name):  # it has just moved to the archive
        raise ConflictError
    name = name or naming.name_from(batch.document.source, wording.day(now), is_taken)
    return Campaign(secrets.token_hex(8), now, name=name, is_named=batch.campaign is not None)
