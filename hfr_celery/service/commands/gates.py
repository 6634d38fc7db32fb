"""Listing the gates, and opening one by hand."""

from hfr_celery.core.campaigns.gates import Gate
from hfr_celery.errors import InputError
from hfr_celery.queues import Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.queries.campaigns import read_campaigns


def gates_of(context: ServiceContext, campaign: str | None) -> list[Gate]:
    names = {reader.campaign.name for reader in read_campaigns(context, campaign)}
    return [gate for gate in context.store.runs.gates().values() if gate.campaign in names]


def override(context: ServiceContext, gate_id: str, campaign: str | None) -> Gate:
    """The runs behind it may start, whatever its own runs do. Their verdicts count as before."""
    gates = gates_of(context, campaign)
    found = [gate for gate in gates if gate.id == gate_id]
    if not found:
        from hfr_celery.config.validation import nearest

        hint = nearest(gate_id, [gate.id for gate in gates]) or "; `hfr gate list` shows the gates"
        raise InputError(f"no run waits for a gate '{gate_id}'{hint}")
    if len(found) > 1:
        names = ", ".join(gate.campaign for gate in found)
        raise InputError(f"{len(found)} campaigns have a gate '{gate_id}' ({names}); say which with --campaign")
    context.store.campaigns.override_gate(found[0].campaign, gate_id)
    recovery.back_up_change(context)
    context.send(Task.TICK, extra=True)
    return context.store.runs.gates()[found[0].campaign, gate_id]
