"""A run's hfr_ids. They follow from its number and the time of its submission.

So a title on GitHub tells which run was dispatched, even after Redis has forgotten the dispatch.
"""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator

from hfr_celery.core.model.runs import Run

IN_TEXT = re.compile(r"(?<![0-9])[0-9]{10}(?![0-9])")

_COUNT = 10**10
_STRIDE = 6_180_339_887  # from one start's id to the next; it shares no factor with _COUNT
_INVERSE = pow(_STRIDE, -1, _COUNT)
_MOST_STARTS = 100_000
_MOST_STARTS_SOUGHT = 200


def coming(run: Run) -> Iterator[str]:
    """The ids for the run's next start, of which it takes the first that no other run has."""
    first = _first(run)
    return (f"{(first + place * _STRIDE) % _COUNT:010}" for place in itertools.count(last_place(run) + 1))


def place_of(run: Run, hfr_id: str) -> int:
    """Which of the run's starts has this id, from 0. It is -1 for an id that was made in another way."""
    place = (int(hfr_id) - _first(run)) * _INVERSE % _COUNT if IN_TEXT.fullmatch(hfr_id) else -1
    return place if place < _MOST_STARTS else -1


def last_place(run: Run) -> int:
    return max((place_of(run, hfr_id) for hfr_id in {event.hfr_id for event in run.history}), default=-1)


def owners(runs: Iterable[Run], hfr_ids: Iterable[str]) -> Iterator[tuple[Run, list[str]]]:
    """The runs to which any of these ids may belong, each with those ids in the order of its starts."""
    by_first: dict[int, list[str]] = {}
    for place, hfr_id in itertools.product(range(_MOST_STARTS_SOUGHT), hfr_ids):
        by_first.setdefault((int(hfr_id) - place * _STRIDE) % _COUNT, []).append(hfr_id)
    return ((run, found) for run in runs if (found := by_first.get(_first(run))))


def _first(run: Run) -> int:
    submitted = round(run.history[0].at * 1000) if run.history else 0
    return int.from_bytes(hashlib.blake2b(f"{run.number} {submitted}".encode(), digest_size=8).digest()) % _COUNT
