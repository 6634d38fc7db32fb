"""`keep_old_oper_data`: a new campaign takes over the runs of an export."""

import os
from collections.abc import Sequence

from hfr_celery.core.campaigns import admitting
from hfr_celery.core.campaigns.admitting import Exported
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.errors import InputError
from hfr_celery.planning.batch import Batch
from hfr_celery.service.campaigns import keeping
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.monitor.exporting import export_paths

_CSIT_EXPORT = "hfr_oper/data.json"  # where CSIT's tool writes by default


def runs_to_take_over(context: ServiceContext, batch: Batch, live: Sequence[Campaign]) -> Exported | None:
    if not context.settings.keep_old_oper_data:
        return None
    from hfr_celery.exports.restoring import restore

    path = export_paths(context).json
    if not os.path.lexists(path):
        if not live:
            _say_that_none_is_found(context, batch)
        return None
    for exported in restore(path, context.settings.policy, context.store.control.now()):
        is_known = (
            keeping.is_taken(context, exported.campaign) if exported.campaign else exported.campaign == "" and live
        )
        if not is_known and admitting.may_take_over(exported, batch.wanted, batch.campaign, live):
            return exported
    batch.warnings.append(
        f"keep_old_oper_data keeps nothing from {path}, since that is another campaign's export. The setting is "
        "only for taking over once, and can be removed; `hfr apply` carries a campaign on with an edited plan"
    )
    return None


def _say_that_none_is_found(context: ServiceContext, batch: Batch) -> None:
    path, csits = export_paths(context).json, context.environment.export_base / _CSIT_EXPORT
    if "oper_data" not in context.settings.model_fields_set and os.path.lexists(csits):
        raise InputError(
            f"keep_old_oper_data finds no {path}, but there is {csits}; set `oper_data: {_CSIT_EXPORT}` to keep its "
            "runs, or move it away to start from nothing"
        )
    batch.warnings.append(f"keep_old_oper_data finds no export at {path}, so no earlier run is kept")
