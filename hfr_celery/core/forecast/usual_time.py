"""How long a run usually tests for, which tells a failure from one that never tested."""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from hfr_celery.core.forecast.durations import SMALL_PART, Result
from hfr_celery.core.model.specs import Spec

_LONGEST_GUESS = 4 * 3600  # so that a guess never has more than an hour of testing repeated


class Sample(NamedTuple):
    """How long one run tested, or has tested so far."""

    seconds: float
    machine: str | None = None
    passed: bool = False


class Experience(NamedTuple):
    """What is known about a run's duration, besides its estimate."""

    of_job: Sequence[Result] = ()
    of_node: Sequence[Result] = ()
    under_way: Sequence[Sample] = ()  # the runs on the node's other machines


class UsualTime(NamedTuple):
    seconds: float  # 0 where there is nothing to go by
    is_guess: bool  # the job has neither passed nor an estimate, so what is learned later may change it


def usual_time(spec: Spec, experience: Experience) -> UsualTime:
    own = own_time(spec, experience.of_job)
    if not own.is_guess:
        return own
    # Experiments have too little in common with the node's other runs.
    on_node = 0.0 if spec.is_experiment else _typical(_samples(experience.of_node), experience.under_way)
    return UsualTime(min(max(own.seconds, on_node), _LONGEST_GUESS), is_guess=True)


def own_time(spec: Spec, of_job: Sequence[Result]) -> UsualTime:
    """From the job's passes, or else its estimate, or else its failures, on whichever machines those were."""
    samples = _samples(of_job)
    if known := median_low([sample.seconds for sample in samples if sample.passed] or [spec.estimate or 0.0]):
        return UsualTime(known, is_guess=False)
    return UsualTime(_typical([Sample(sample.seconds) for sample in samples]), is_guess=True)


def _samples(results: Sequence[Result]) -> list[Sample]:
    return [Sample(result.tested, result.machine, result.passed) for result in results if result.tested is not None]


def _typical(ended: Sequence[Sample], under_way: Sequence[Sample] = ()) -> float:
    """The median without the failures that are short beside the longest run, since those are the ones in question."""
    so_far = median_low([sample.seconds for sample in under_way] or [0.0])
    longest = _longest([*ended, *(Sample(so_far, each.machine) for each in under_way if each.seconds >= so_far)])
    return median_low([s.seconds for s in ended if s.passed or s.seconds >= SMALL_PART * longest] or [longest])


def _longest(samples: Sequence[Sample]) -> float:
    """A long run that has not passed may have hung. Alone, it cannot speak against short ones on its own machine."""
    first, *others = sorted(samples, key=lambda sample: sample.seconds, reverse=True) or [Sample(0.0)]
    is_odd = any(other.machine == first.machine and other.seconds < SMALL_PART * first.seconds for other in others)
    return others[0].seconds if is_odd and not first.passed else first.seconds
