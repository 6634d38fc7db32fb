"""What has been seen on a machine."""

import re
from collections.abc import Iterable
from enum import StrEnum

from msgspec.structs import replace

from hfr_celery.core.model.gaps import BusySpell, GapRule
from hfr_celery.core.model.records import Record

_HOLD_PREFIX = "hfr-hold-"
_RUN_PREFIXES = ("hfr-run-", "hfr-experiment-")  # reservations made under store format 1 have the second
OWN_PREFIX = (_HOLD_PREFIX, *_RUN_PREFIXES)  # of the files that any installation of HFR makes
_USUAL_GAPS = GapRule()
_JOB_FILE = re.compile(r"(.*)-([0-9]{1,19})", re.DOTALL)


class TestbedStatus(StrEnum):
    AVAILABLE = "available"
    PRE_RESERVED = "pre-reserved"
    RESERVED = "reserved"
    UNREACHABLE = "unreachable"


class Problem(StrEnum):
    """Why a machine is out of sight."""

    UNWATCHED = "unwatched"  # no worker is watching it, so nothing is known to be wrong with it
    UNREACHABLE = "unreachable"


class Reservation(Record):
    """The reservation directory, and the names of the files in it."""

    files: tuple[str, ...]
    since: float

    @property
    def holder(self) -> tuple[str, int | None]:
        """The job's name and GitHub run id; for a person, whatever they wrote."""
        match = next(filter(None, map(_JOB_FILE.fullmatch, self.files)), None)
        return (match[1], int(match[2])) if match else (", ".join(self.files), None)

    @property
    def github_id(self) -> int | None:
        return self.holder[1]

    @property
    def run_file(self) -> str:
        """The file by which HFR has reserved the machine for a run; empty for any other reservation."""
        return next((file for file in self.files if file.startswith(_RUN_PREFIXES)), "")


class Machine(Record):
    since: float  # when it came into sight, or got its present problem
    problem: Problem | None = None  # None while it is in sight
    lost_at: float | None = None  # when it was last in sight before that
    reservation: Reservation | None = None  # while out of sight, the last one seen
    offered_key: str = ""  # a host key's fingerprint that differs from the pinned one
    watcher: str = ""  # who saw this; empty if they are gone
    cause: str = ""  # why it is unreachable, for people to read
    offered_by: str = ""  # the address that showed `offered_key`, which may be a jump host's
    stretch: BusySpell | None = None  # the latest in which HFR had it reserved for runs
    given_up: str = ""  # the `run_file` of that stretch's last reservation, if it was removed while HFR was watching
    failing_since: float | None = None  # when it became unreachable, if that was before HFR last stopped watching

    @property
    def was_tried(self) -> bool:
        """The present watcher has seen it, or failed to reach it."""
        return self.problem is not Problem.UNWATCHED

    @property
    def problem_text(self) -> str | None:
        return "no worker is watching it" if self.problem is Problem.UNWATCHED else self.problem and self.cause

    @property
    def has_job(self) -> bool:
        """It is in sight, and a job on GitHub has reserved it for itself."""
        return self.problem is None and self.reservation is not None and self.reservation.github_id is not None

    @property
    def is_free(self) -> bool:
        return self.problem is None and self.reservation is None

    def time_unreachable(self, now: float) -> tuple[float, float] | None:
        """From when to when, since it was last in sight. A machine that HFR has merely not watched has none."""
        if self.problem is Problem.UNREACHABLE:
            return self.failing_since or self.since, now
        return (self.failing_since, self.since) if self.failing_since else None

    def status(self, locked: bool) -> TestbedStatus:
        if self.problem is not None:
            return TestbedStatus.UNREACHABLE
        if self.reservation:
            return TestbedStatus.RESERVED
        return TestbedStatus.PRE_RESERVED if locked else TestbedStatus.AVAILABLE


class Span(Record):
    """A stretch of a machine's past in which it was not free."""

    machine: str
    since: float
    until: float
    files: tuple[str, ...] | None  # None: it was unreachable


class OwnFiles:
    """Names for the reservations that HFR makes itself, which no other installation of it would use."""

    def __init__(self, installation: str) -> None:
        self._suffix = f"-i{installation}"
        self.hold = f"hfr-hold{self._suffix}"

    def run(self, hfr_id: str) -> str:
        return f"{_RUN_PREFIXES[0]}{hfr_id}{self._suffix}"

    def includes(self, file: str) -> bool:
        return file.startswith(OWN_PREFIX) and file.endswith(self._suffix)

    def hfr_id_in(self, file: str) -> str | None:
        prefix = next(filter(file.startswith, _RUN_PREFIXES), None)
        return file.removeprefix(prefix).removesuffix(self._suffix) if prefix and self.includes(file) else None


def in_sight(
    earlier: Machine | None, files: tuple[str, ...] | None, now: float, gaps: GapRule = _USUAL_GAPS
) -> Machine:
    """The machine after a look that found these files, or (None) no reservation."""
    known = earlier.reservation if earlier else None
    reservation = None if files is None else known if known and known.files == files else Reservation(files, now)
    since = earlier.since if earlier and earlier.problem is None else now
    machine = Machine(since, reservation=reservation)
    if earlier:
        machine.lost_at, machine.stretch, machine.given_up = earlier.lost_at, earlier.stretch, earlier.given_up
    if reservation and reservation.run_file:
        machine.stretch, machine.given_up = gaps.reserved(machine.stretch, now), ""
    elif earlier and known and known.run_file:
        machine.stretch = BusySpell(earlier.stretch.since if earlier.stretch else known.since, now)
        machine.given_up = known.run_file if earlier.problem is None else ""
    return machine


def unreachable(earlier: Machine | None, cause: str, now: float) -> Machine:
    return replace(_out_of_sight(earlier, Problem.UNREACHABLE, now), cause=cause)


def unwatched(earlier: Machine | None, now: float) -> Machine:
    return _out_of_sight(earlier, Problem.UNWATCHED, now)


def _out_of_sight(earlier: Machine | None, problem: Problem, now: float) -> Machine:
    if earlier is None:
        return Machine(now, problem)
    machine = replace(earlier, problem=problem, watcher="", cause="", offered_key="", offered_by="")
    if earlier.problem is not problem:
        failed = earlier.time_unreachable(now)
        machine.since, machine.failing_since = now, failed[0] if failed else None
    if earlier.problem is None:
        machine.lost_at = now
    return machine


def watched_since(machines: Iterable[Machine], started_at: float) -> float | None:
    """Since when HFR has been able to see wherever a job started then may have landed; None if it cannot now."""
    since = started_at
    for machine in machines:
        is_held = machine.reservation and any(file.startswith(_HOLD_PREFIX) for file in machine.reservation.files)
        if machine.lost_at is not None and machine.lost_at >= started_at and not is_held:
            if machine.problem is not None:
                return None
            since = max(since, machine.since)
    return since
