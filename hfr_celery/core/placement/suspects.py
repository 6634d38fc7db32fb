"""Tells a bad machine from a bad build, by how the same jobs fare elsewhere."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from statistics import median

from hfr_celery.core.forecast.durations import Result
from hfr_celery.core.model.records import Record

IN_A_ROW = 3
_FAST = 0.25  # of a job's usual time


class Suspect(Record):
    machine: str
    reason: str
    latest_failure: float


def failing_streak(on_machine: Sequence[Result]) -> list[Result]:
    """Its latest results, newest first, if enough of them in a row are failures."""
    streak = list(takewhile(lambda result: not result.passed, on_machine))
    return streak if len(streak) >= IN_A_ROW else []


def suspect(machine: str, streak: Sequence[Result], by_job: Mapping[str, Sequence[Result]]) -> Suspect | None:
    if (count := sum(_passes_elsewhere(result, by_job[result.job]) for result in streak)) >= IN_A_ROW:
        return Suspect(machine, f"{count} runs in a row failed there while the same jobs pass elsewhere", streak[0].at)
    if (count := sum(_failed_fast(result, by_job[result.job]) for result in streak)) >= IN_A_ROW:
        return Suspect(machine, f"{count} runs in a row failed there far faster than they usually run", streak[0].at)
    return None


def _elsewhere(failure: Result, of_job: Sequence[Result]) -> list[Result]:
    return [result for result in of_job if result.machine not in (None, failure.machine)]


def _passes_elsewhere(failure: Result, of_job: Sequence[Result]) -> bool:
    # The latest result counts: passes from before the build broke prove nothing.
    return any(result.passed for result in _elsewhere(failure, of_job)[:1])


def _failed_fast(failure: Result, of_job: Sequence[Result]) -> bool:
    usual = [result.seconds for result in of_job if result.passed or result.machine != failure.machine]
    if not usual or failure.seconds >= (limit := _FAST * median(usual)):
        return False
    return not any(not result.passed and result.seconds < limit for result in _elsewhere(failure, of_job)[:1])
