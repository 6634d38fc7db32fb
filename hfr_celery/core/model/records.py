"""The base of everything that is stored."""

from msgspec import Struct


class Record(Struct, omit_defaults=True):
    """Stored as JSON. Defaults are left out, so a field's default is part of the stored format."""


class Stopwatch(Record):
    """Adds up the time during which something held, from occasional looks at it."""

    elapsed: float = 0.0
    looked_at: float | None = None

    def look(self, now: float, held_since: float | None) -> float:
        """Count the time since the last look, as far back as `held_since`; None means that it does not hold."""
        if self.looked_at is not None and held_since is not None:
            self.elapsed += max(0.0, now - max(self.looked_at, held_since))
        self.looked_at = now
        return self.elapsed
