"""How long a run usually tests for, which tells a failure from one that never tested."""

from collections.abc import Sequence
from statistics import median, median_low
from typing import NamedTuple

from hfr_celery.core.forecast.durations import SMALL_PART as SMALL_PART
from hfr_celery.core.forecast.durations import Result
from hfr_celery.core.model.runs import Spec

_LONGEST_GUESS = 4 * 3600  # so that other jobs' times never have more than an hour of testing repeated


class Experience(NamedTuple):
    """What is known about a run's duration, besides its estimate."""

    of_job: Sequence[Result] = ()
    of_node: Sequence[Result] = ()
    under_way: Sequence[float] = ()  # how long the runs on the node's other machines have been testing


class UsualTime(NamedTuple):
    seconds: float  # 0 where there is nothing to go by
    is_guess: bool  # the job has neither passed nor an estimate, so what is learned later may change it


def usual_time(spec: Spec, experience: Experience) -> UsualTime:
    if passes := [result.tested for result in experience.of_job if result.passed and result.tested is not None]:
        return UsualTime(median(passes), is_guess=False)
    if spec.estimate:
        return UsualTime(spec.estimate, is_guess=False)
    own = _typical(experience.of_job)
    if spec.is_experiment:  # experiments have too little in common with the node's other runs
        return UsualTime(own, is_guess=True)
    on_node = _typical(experience.of_node, median_low(experience.under_way or [0]))
    return UsualTime(max(own, min(on_node, _LONGEST_GUESS)), is_guess=True)


def _typical(results: Sequence[Result], at_least_once: float = 0) -> float:
    """The median without the failures that are short beside the longest run, since those are the ones in question."""
    timed = [(result.tested, result.passed) for result in results if result.tested is not None]
    longest = max([at_least_once, *(seconds for seconds, _ in timed)])
    return median([seconds for seconds, passed in timed if passed or seconds >= SMALL_PART * longest] or [longest])
