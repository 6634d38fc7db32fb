"""Attempts in a row that had no result, kept for each machine, job, node and workflow that may be to blame."""

from collections.abc import Iterable, Sequence

from msgspec import field

from hfr_celery.core.blocking.blocks import brake_scopes
from hfr_celery.core.lifecycle.results import OUTLASTING
from hfr_celery.core.lifecycle.timing import began_testing_at, tested_at_least
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run, State

_KEPT = 50
_SAME_WAVE = 60  # runs that start together are seconds apart
_FORGOTTEN_AFTER = 3 * 24 * 3600


class Spoiled(Record):
    """An attempt without a result, or a stay on a machine that its job gave back."""

    run: int
    hfr_id: str
    node: str
    job: str  # the scope of its job's brake
    machine: str | None
    started_at: float
    seconds: float  # that it tested for
    cause: Cause | None  # None: the job gave the machine back, and goes on
    reason: str
    url: str = ""
    is_explained: bool = False  # its machine or job was already under suspicion, so it accuses nothing wider

    @property
    def place(self) -> str:
        """Failures in one place prove no more than one of them does. One that reached no machine has its own."""
        return self.machine or self.hfr_id


class Streak(Record):
    attempts: list[Spoiled] = field(default_factory=list)  # oldest first
    strikes: int = 0  # how often it has led to a hold or a brake

    @property
    def runs(self) -> set[int]:
        return {spoiled.run for spoiled in self.attempts}

    @property
    def jobs(self) -> set[str]:
        return {spoiled.job for spoiled in self.attempts}


Streaks = dict[str, Streak]  # by a machine's scope, or a brake's


def machine_scope(machine: str) -> str:
    return f"machine:{machine}"


def given_back(streaks: Streaks) -> set[str]:
    """The machines that the last job to try them gave back."""
    latest = ((scope, streak.attempts[-1]) for scope, streak in streaks.items())
    return {s.machine for scope, s in latest if s.machine and s.cause is None and scope == machine_scope(s.machine)}


def extend(streaks: Streaks, scope: str, spoiled: Spoiled) -> None:
    streak = streaks.setdefault(scope, Streak())
    streak.attempts = [*streak.attempts[1 - _KEPT :], spoiled]


def end_streaks(streaks: Streaks, witnesses: Iterable[tuple[Run, Attempt]], now: float) -> None:
    """Drop what has been disproved by these attempts, each of which is under way or has a result."""
    for run, attempt in witnesses if streaks else ():
        for scope in brake_scopes(run):
            if streak := streaks.get(scope):
                streak.attempts = [
                    spoiled
                    for spoiled in streak.attempts
                    if not (_came_after(attempt, spoiled) and outlasts(run, attempt, spoiled, now))
                ]
        streak = streaks.get(machine_scope(attempt.machine or ""))
        if streak and (began := began_testing_at(attempt)) is not None:
            streak.attempts = [
                spoiled
                for spoiled in streak.attempts
                if not (began > spoiled.started_at and outlasts(run, attempt, spoiled, now))
            ]
    for scope in [scope for scope, streak in streaks.items() if _is_over(streak.attempts, now)]:
        del streaks[scope]


def outlasts(run: Run, attempt: Attempt, spoiled: Spoiled, now: float) -> bool:
    """The attempt has a result, or has come well past the point at which the other failed."""
    if attempt.ended_at is not None:
        return True
    if run.state is not State.RUNNING or attempt.absence or spoiled.cause is Cause.DISPLACED:
        return False  # a concurrency group spares a run only for as long as it is the newest
    return tested_at_least(attempt, now) >= OUTLASTING * spoiled.seconds


def _came_after(attempt: Attempt, spoiled: Spoiled) -> bool:
    """A run that began before a build broke proves nothing about the build."""
    began = attempt.stays[-1].since if len(attempt.stays) > 1 else attempt.started_at
    return began >= spoiled.started_at - min(spoiled.seconds, _SAME_WAVE)


def _is_over(attempts: Sequence[Spoiled], now: float) -> bool:
    return not attempts or now - attempts[-1].started_at > _FORGOTTEN_AFTER
