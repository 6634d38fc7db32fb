"""Campaigns' names."""

import re
from collections.abc import Callable
from itertools import count

_LONGEST = 100
_LONGEST_STEM = 60


def campaign_name(written: str) -> str:
    if len(written) > _LONGEST or not re.fullmatch(r"\w[\w.+-]*", written):
        raise ValueError(f"a campaign's name has up to {_LONGEST} letters, digits and _ . + -, such as rls2606-rc1")
    return written


def name_from(source: str, day: str, is_taken: Callable[[str], bool]) -> str:
    """For a campaign that nobody has named. `source` is its plan's path."""
    stem = source.rpartition("/")[2].removesuffix(".yaml").removesuffix(".yml")
    return dated(re.sub(r"[^\w.+-]+", "-", stem), day, is_taken)


def dated(stem: str, day: str, is_taken: Callable[[str], bool]) -> str:
    wished = f"{stem[:_LONGEST_STEM].strip('.+-') or 'campaign'}-{day}"
    names = (wished if number == 1 else f"{wished}-{number}" for number in count(1))
    return next(name for name in names if not is_taken(name))
