"""Whether HFR, or one of its roles, is doing its work."""

from hfr_celery.core.blocking import stalls
from hfr_celery.core.phrases import span
from hfr_celery.queues import Queue, Role
from hfr_celery.store.connection import Store


def check(store: Store, role: Role | None = None) -> tuple[bool, str]:
    """Each role does something on every tick. Without a role: the ticks are done, and so is all work that is due."""
    conditions, pulses, asked = store.control.conditions(), store.notices.pulses(), role or Role.CONTROL
    if asked not in pulses:
        return False, f"the {asked} role has not worked yet"
    now, patience = conditions.now, conditions.policy.overdue_after
    last_worked = f"the {asked} role last worked {span(max(now - pulses[asked], 0))} ago"
    if role or now - pulses[asked] > patience:
        return now - pulses[asked] <= patience, last_worked
    # The export worker takes requests, finishes campaigns, and looks for stalls.
    needed_since = [campaign.started_at for campaign in store.campaigns.live() if not campaign.is_over]
    needed_since += [0] if store.control.backlog(Queue.REQUESTS) else []
    if needed_since and now - max(pulses.get(Role.EXPORT, 0), min(needed_since)) > patience:
        return False, "work is waiting for an export worker, and none is running"
    if stall := stalls.overdue(store.notices.stalls().values(), conditions):
        return False, f"for {span(now - stall.since)}, {stall.text}"
    return True, last_worked
