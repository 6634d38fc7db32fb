"""A new campaign takes over the runs of an export: with `keep_old_oper_data`, or when all other state is lost."""

import os
from collections.abc import Sequence

from hfr_celery.core.campaigns import admitting
from hfr_celery.core.campaigns.admitting import Exported
from hfr_celery.core.lifecycle import recovering
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import State
from hfr_celery.errors import HfrError, InputError
from hfr_celery.planning.batch import Batch
from hfr_celery.service.campaigns import keeping
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.github import availability
from hfr_celery.service.monitor.exporting import export_paths

_CSIT_EXPORT = "hfr_oper/data.json"  # where CSIT's tool writes by default


def runs_to_take_over(context: ServiceContext, batch: Batch, live: Sequence[Campaign]) -> Exported | None:
    if not context.settings.keep_old_oper_data:
        return None if live else _lost_campaign(context, batch)
    from hfr_celery.exports.restoring import restore

    path = export_paths(context).json
    if not os.path.lexists(path):
        if not live:
            _say_that_none_is_found(context, batch)
        return None
    for exported in restore(path, context.settings.policy, context.store.control.now()):
        is_known = _is_known(context, exported.campaign) if exported.campaign else exported.campaign == "" and live
        if not is_known and admitting.may_take_over(exported, batch.wanted, batch.campaign, live):
            return _checked_with_github(context, exported)
    batch.warnings.append(
        f"keep_old_oper_data keeps nothing from {path}, since that is another campaign's export. The setting is "
        "only for taking over once, and can be removed; `hfr apply` carries a campaign on with an edited plan"
    )
    return None


def _lost_campaign(context: ServiceContext, batch: Batch) -> Exported | None:
    """The plan's unfinished campaign, if the export shows one of which Redis and the archive know nothing."""
    from hfr_celery.exports.restoring import restore

    path = export_paths(context).json
    try:
        found = restore(path, context.settings.policy, context.store.control.now()) if path.exists() else []
    except InputError:
        return None  # it is not HFR's, and is moved aside
    for exported in found:
        is_lost = exported.campaign is not None and not exported.is_finished
        if is_lost and admitting.may_take_over(exported, batch.wanted, batch.campaign, ()):
            if exported.campaign and _is_known(context, exported.campaign):
                continue
            batch.warnings.append(
                f"{path} shows an unfinished campaign of this plan, which Redis has lost. HFR goes on with it; "
                "`hfr run --new` starts over"
            )
            return _checked_with_github(context, exported)
    return None


def _is_known(context: ServiceContext, name: str) -> bool:
    return keeping.is_taken(context, name) or context.store.campaigns.was_deleted(name)


def _checked_with_github(context: ServiceContext, exported: Exported) -> Exported:
    """With the dispatches that came after the export was written."""
    runs = sorted([*exported.runs, *exported.queued], key=lambda run: run.number)
    if exported.campaign is None or exported.is_finished or all(run.spec.is_experiment for run in runs):
        return exported
    try:
        dispatches, _ = recovery.unknown_dispatches(context, exported.known_until)
    except availability.FAILURES as error:
        raise HfrError(f"GitHub must say what was dispatched after the last export, and cannot: {error}") from None
    conditions = context.store.control.conditions()
    for run, own in recovery.with_dispatches(runs, dispatches):
        recovering.adopt(run, conditions, own)
    return exported._replace(runs=[run for run in runs if run.state is not State.QUEUED])


def _say_that_none_is_found(context: ServiceContext, batch: Batch) -> None:
    path, csits = export_paths(context).json, context.environment.export_base / _CSIT_EXPORT
    if "oper_data" not in context.settings.model_fields_set and os.path.lexists(csits):
        raise InputError(
            f"keep_old_oper_data finds no {path}, but there is {csits}; set `oper_data: {_CSIT_EXPORT}` to keep its "
            "runs, or move it away to start from nothing"
        )
    batch.warnings.append(f"keep_old_oper_data finds no export at {path}, so no earlier run is kept")
