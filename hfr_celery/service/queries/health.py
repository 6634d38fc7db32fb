"""Whether a role is doing its work, judged by when it last did."""

from hfr_celery import wording
from hfr_celery.queues import Role
from hfr_celery.store.connection import Store


def check(store: Store, role: Role = Role.CONTROL) -> tuple[bool, str]:
    """Each of them does something on every tick; the control role finishes the tick itself."""
    conditions, last = store.control.conditions(), store.notices.pulses().get(role)
    if last is None:
        return False, f"the {role} role has not worked yet"
    return (
        conditions.now - last <= conditions.policy.overdue_after,
        f"the {role} role last worked {wording.span(conditions.now - last)} ago",
    )
