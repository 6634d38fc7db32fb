"""What a machine's time went to."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from hfr_celery.core.model.verdicts import Verdict, worst


class Use(StrEnum):
    OURS = "ours"
    OTHERS = "others"
    HELD = "held"
    UNREACHABLE = "unreachable"
    UNWATCHED = "unwatched"  # HFR was not running
    FORECAST = "forecast"


class Stretch(Struct, omit_defaults=True):
    """A time in which a machine was not known to be idle, or is not expected to be."""

    use: Use
    start: float
    end: float
    label: str = ""
    run: int | None = None
    verdict: Verdict = Verdict.NOT_SET
    count: int = 1  # more where several short ones were joined
    is_under_way: bool = False  # its run's attempt has not ended
    whole_start: float | None = None  # these two are set where a window has cut it off at that side
    whole_end: float | None = None
    is_open_ended: bool = False  # a hold that lasts until somebody ends it


def clipped(stretches: Iterable[Stretch], start: float, end: float) -> Iterator[Stretch]:
    for stretch in stretches:
        if start <= stretch.start < stretch.end <= end:
            yield stretch
        elif max(stretch.start, start) < min(stretch.end, end):
            yield replace(stretch, start=max(stretch.start, start), end=min(stretch.end, end))


def in_window(stretches: Iterable[Stretch], start: float, end: float) -> Iterator[Stretch]:
    """Clipped, with a note of where each really begins and ends."""
    for whole in stretches:
        for part in clipped([whole], start, end):
            if part is not whole:
                part.whole_start = whole.start if whole.start < start else None
                part.whole_end = whole.end if end < whole.end < inf else None
                part.is_open_ended = whole.end == inf
            yield part


def overlaid(below: Iterable[Stretch], above: Sequence[Stretch]) -> list[Stretch]:
    """`above`, and what it leaves uncovered of `below`. Each of the three is in order, and has no overlaps."""
    result, index = list(above), 0
    for stretch in below:
        start = stretch.start
        while index < len(above) and (cover := above[index]).start < stretch.end:
            result += clipped([stretch], start, cover.start)
            start = max(start, cover.end)
            if cover.end > stretch.end:
                break  # it may reach into the next one too
            index += 1
        result += clipped([stretch], start, stretch.end)
    return sorted(result, key=lambda stretch: stretch.start)


def joined(stretches: Iterable[Stretch], shortest: float) -> list[Stretch]:
    """Those that lie within `shortest` seconds become one, with the worst verdict. A failure stays in sight."""
    groups: list[list[Stretch]] = []
    for stretch in stretches:
        if groups and stretch.end - groups[-1][0].start <= shortest:
            groups[-1].append(stretch)
        else:
            groups.append([stretch])
    return [group[0] if len(group) == 1 else _as_one(group) for group in groups]


def _as_one(group: Sequence[Stretch]) -> Stretch:
    longest = max(group, key=lambda stretch: stretch.end - stretch.start)
    verdict = worst(stretch.verdict for stretch in group)
    is_under_way = any(stretch.is_under_way for stretch in group)
    use = Use.OURS if verdict.is_bad else longest.use  # only HFR's own runs are drawn by their verdict
    return Stretch(use, group[0].start, group[-1].end, "", None, verdict, len(group), is_under_way)
