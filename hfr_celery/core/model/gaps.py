"""Gaps: HFR reserves a machine again within a moment, so now and then it leaves it free for other people's jobs."""

from hfr_celery.core.model.records import Record


class BusySpell(Record):
    """A time for which HFR's own reservations have followed each other on a machine, with no gap between them."""

    since: float
    until: float | None = None  # when the last one was removed; None while one is in place


class GapRule(Record, omit_defaults=False):
    """Times are in seconds."""

    after: float | None = 6 * 3600  # the length of a stretch that a gap must follow; None if none is left
    length: float = 5 * 60  # CSIT's jobs try again about every three minutes

    def reserved(self, stretch: BusySpell | None, now: float) -> BusySpell:
        """The machine's stretch once HFR has reserved it. Any pause that was as long as a gap has served as one."""
        goes_on = stretch is not None and (stretch.until is None or now - stretch.until < self.length)
        return BusySpell(stretch.since if stretch and goes_on else now)

    def ends_at(self, stretch: BusySpell | None) -> float:
        """When the gap that follows this stretch is over; 0 if none is owed."""
        if self.after is None or stretch is None or stretch.until is None:
            return 0.0
        return stretch.until + self.length if stretch.until - stretch.since >= self.after else 0.0
