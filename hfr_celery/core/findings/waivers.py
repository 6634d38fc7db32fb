"""Failures that are known and accepted."""

from collections.abc import Sequence
from datetime import date

from msgspec import Struct

from hfr_celery.core.findings.patterns import fits, fits_job, fits_test, fixed_part
from hfr_celery.core.model.jobs import Job


class Waiver(Struct, frozen=True, kw_only=True):
    test: str = "*"
    job: str = "*"
    node: str = "*"
    reason: str
    ticket: str
    until: date | None = None  # its last day
    line: int | None = None  # in its file


class Excuses:
    """Looks waivers up, and remembers which have been of use."""

    def __init__(self, waivers: Sequence[Waiver], today: date, source: str = "") -> None:
        self.source = source  # the file's name
        self.expired = [waiver for waiver in waivers if waiver.until and waiver.until < today]
        self._in_force = [waiver for waiver in waivers if not waiver.until or waiver.until >= today]
        self._fixed_parts = [(fixed_part(waiver.test), waiver) for waiver in self._in_force]
        self._used: set[Waiver] = set()
        self._of_test: dict[str, list[Waiver]] = {}

    def of_test(self, job: Job, test: str) -> Waiver | None:
        """The first in the file that fits."""
        if test not in self._of_test:
            self._of_test[test] = [w for part, w in self._fixed_parts if part in test and fits_test(test, w.test)]
        return self._first(job, self._of_test[test])

    def of_job(self, job: Job) -> Waiver | None:
        """For a failure that no test explains. Only a waiver of all of the job's tests covers that."""
        return self._first(job, [waiver for waiver in self._in_force if waiver.test == "*"])

    @property
    def unused(self) -> list[Waiver]:
        return [waiver for waiver in self._in_force if waiver not in self._used]

    def _first(self, job: Job, waivers: Sequence[Waiver]) -> Waiver | None:
        fitting = [waiver for waiver in waivers if fits(job.node, waiver.node) and fits_job(job, waiver.job)]
        self._used.update(fitting)
        return fitting[0] if fitting else None
