"""Where a run's tests are to be found, and how far collecting them has come."""

from enum import StrEnum

from hfr_celery.core.model.records import Record


class Sources(Record):
    """A plan's `results`. With none of the three places, only Robot Framework steps leave tests."""

    artifact: str = ""  # a pattern for names
    url: str = ""  # with its variables not yet expanded
    file: str = ""  # a pattern for paths that steps write, likewise
    wait: float | None = None  # seconds for a file that is published late; None: as the policy says

    @property
    def is_remote(self) -> bool:
        return bool(self.artifact or self.url)

    @property
    def is_named(self) -> bool:
        """The plan says that the run leaves tests, so their absence means something."""
        return self.is_remote or bool(self.file)


class Counts(Record, omit_defaults=False):
    total: int = 0
    passed: int = 0
    failed: int = 0
    skipped: int = 0


class Collected(StrEnum):
    PENDING = "pending"
    READ = "read"
    NONE_LEFT = "none_left"
    GIVEN_UP = "given_up"  # HFR could not fetch or read them, which says nothing about the run


class Collection(Record):
    """Of one attempt's tests. Each test's outcome is kept outside Redis."""

    state: Collected = Collected.PENDING
    counts: Counts | None = None
    problem: str = ""  # why there are none; or, beside counts, why they are not all
    looked_at: float | None = None
    absent_since: float | None = None
    failing_for: float = 0.0  # seconds in which HFR kept trying to fetch them

    @property
    def is_pending(self) -> bool:
        return self.state is Collected.PENDING

    @property
    def summary(self) -> str:
        if counts := self.counts:
            told = f"its tests: {counts.passed:,} passed, {counts.failed:,} failed, {counts.skipped:,} skipped"
            return f"{told}; some may be missing: {self.problem}" if self.problem else told
        told = _SUMMARIES[self.state]
        return f"{told}: {self.problem}" if self.problem else told


_SUMMARIES = {
    Collected.PENDING: "its tests are being collected",
    Collected.NONE_LEFT: "it left no test results",
    Collected.GIVEN_UP: "HFR could not fetch or read its test results",
}
