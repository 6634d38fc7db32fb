"""Adds runs to the campaign, or begins the next campaign with them."""

import os
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from hfr_celery.config.document import Document
from hfr_celery.config.topology import TopologyFolder
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Event, Run, State
from hfr_celery.errors import InputError
from hfr_celery.github.errors import BackingOffError, RateLimitedError, UnavailableError
from hfr_celery.planning.batch import Batch, Planned
from hfr_celery.planning.online import check_workflows
from hfr_celery.planning.reading import MAX_RUNS, raise_faults, read_batch
from hfr_celery.queues import Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.service.monitor.exporting import export_paths
from hfr_celery.store.campaigns import Admission
from hfr_celery.store.transactions import ConflictError
from hfr_celery.store.vault import Vault

_CLOCK_MARGIN = 600  # files are dated by another clock than campaigns
_CSIT_EXPORT = "hfr_oper/data.json"  # where CSIT's tool writes by default


class Receipt(NamedTuple):
    numbers: range  # of the runs that were added
    kept: int = 0  # planned runs that were already there, from an earlier campaign
    is_repeat: bool = False  # the campaign already had this plan

    def summary(self) -> dict[str, int]:
        numbers = self.numbers
        return {"added": len(numbers), "kept": self.kept} | (
            {"first": numbers[0], "last": numbers[-1]} if numbers else {}
        )


def read_request(context: ServiceContext, document: Document, params: Mapping[str, Any]) -> Batch:
    """The checked batch for a service, whose testbeds are those that its watcher knows or will find."""
    files, _ = TopologyFolder(context.settings.dir_testbeds).read()
    nodes = {*context.store.lab.layout().nodes, *(file.testbed.node for file in files)}
    batch = read_batch(document, context.settings, nodes, params)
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
    context: ServiceContext, batch: Batch, request_id: str = "", *, is_plan: bool = True, start_over: bool = False
) -> Receipt:
    """All or nothing, and only once for one `request_id`. Runs that are no plan are added even if done before."""
    request_id, vault = request_id or secrets.token_hex(8), Vault(context.environment.state_dir)
    keep = context.settings.keep_old_oper_data and not start_over
    began = context.store.control.now()
    programs = {key: vault.conceal(msgspec.to_builtins(program)) for key, program in batch.programs.items()}
    context.store.control.set_policy(context.settings.policy)
    while True:
        try:
            with context.store.campaigns.admission() as admission:
                if (numbers := admission.earlier_answer(request_id)) is not None:
                    return Receipt(numbers)
                campaign, runs, receipt = _compose(context, admission, batch, is_plan, keep)
                admission.commit(request_id, campaign, runs, programs, batch.routes)
        except ConflictError:
            continue
        if admission.campaign and admission.campaign.id != campaign.id:
            vault.discard(before=min(admission.campaign.finished_at or 0, began) - _CLOCK_MARGIN)
        context.send(Task.TICK, extra=True)
        return receipt


def _compose(
    context: ServiceContext, admission: Admission, batch: Batch, is_plan: bool, keep: bool
) -> tuple[Campaign, list[Run], Receipt]:
    store, earlier = context.store, admission.campaign
    now = store.control.now()
    restored: list[Run] = []
    planned: Sequence[Planned] = batch.runs
    is_running = bool(earlier and earlier.finished_at is None)
    if earlier and (is_running or keep):
        campaign = msgspec.structs.replace(earlier, finished_at=None)
        if not is_running:
            campaign.plans, campaign.deadline = [], None
            planned = _not_yet_among(store.runs.all(), planned) if is_plan else planned
    else:
        campaign = Campaign(secrets.token_hex(8), now)
        if keep:
            restored = _exported_runs(context, batch, admission.next_number, now)
            planned = _not_yet_among(restored, planned) if is_plan else planned
    first = admission.next_number + len(restored)
    queued = [Event(now, None, State.QUEUED, f"submitted from {batch.document.source}")]
    runs = restored + [Run(first + n, spec, prio, history=queued) for n, (spec, prio, _) in enumerate(planned)]
    tally = store.runs.tally()
    if is_running and tally.total - tally.overall[State.FINISHED] + len(runs) > MAX_RUNS:
        raise InputError(f"the campaign would have more than the limit of {MAX_RUNS:,} unfinished runs")
    is_repeat = is_plan and batch.fingerprint in campaign.plans
    if is_plan and not is_repeat:
        campaign.plans = [*campaign.plans, batch.fingerprint]
    campaign.deadline = min(filter(None, (campaign.deadline, batch.deadline)), default=None)
    campaign.has_steps |= batch.has_steps
    return campaign, runs, Receipt(range(first, first + len(planned)), len(batch.runs) - len(planned), is_repeat)


def _exported_runs(context: ServiceContext, batch: Batch, first_number: int, now: float) -> list[Run]:
    from hfr_celery.exports.restoring import restore

    path, csits = export_paths(context).json, context.environment.export_base / _CSIT_EXPORT
    if os.path.lexists(path):
        return restore(path, first_number, context.settings.policy, now)
    if "oper_data" not in context.settings.model_fields_set and os.path.lexists(csits):
        raise InputError(
            f"keep_old_oper_data finds no {path}, but there is {csits}; set `oper_data: {_CSIT_EXPORT}` to keep its "
            "runs, or move it away to start from nothing"
        )
    batch.warnings.append(f"keep_old_oper_data finds no export at {path}, so no earlier run is kept")
    return []


def _not_yet_among(existing: Iterable[Run], planned: Sequence[Planned]) -> list[Planned]:
    """Each existing run stands for one planned run that does the same work, and takes over its spec."""
    doing: dict[tuple[Any, ...], list[Run]] = defaultdict(list)
    for run in existing:
        doing[run.spec.identity].append(run)
    rest = []
    for entry in planned:
        if same := doing.get(entry.spec.identity):
            same.pop().spec = entry.spec
        else:
            rest.append(entry)
    return rest
