"""The suspicion that Redis has forgotten something."""

from hfr_celery.core.model.records import Record


class Doubt(Record):
    """While there is one, nothing is dispatched."""

    since: float
    known_until: float | None = None  # Redis has all that happened before this; None if that is unknown
    is_damaged: bool = False  # something is known to be missing, and has not been put back yet
    was_damaged: bool = False
