import pytest
from hypothesis import given
from hypothesis import strategies as st

from hfr_celery.core.forecast.usage import Stretch, Use, clipped, in_window, joined, overlaid
from hfr_celery.core.model.verdicts import Verdict


def lanes(use):
    edges = st.lists(st.integers(0, 30), max_size=10).map(sorted)
    return edges.map(lambda at: [Stretch(use, a, b) for a, b in zip(at[::2], at[1::2], strict=False) if a < b])


def seconds(stretches):
    return [(second, stretch.use) for stretch in stretches for second in range(stretch.start, stretch.end)]


@given(lanes(Use.OURS), lanes(Use.UNREACHABLE))
def test_each_second_counts_once_and_for_the_upper_use(below, above):
    assert seconds(overlaid(below, above)) == sorted(dict(seconds(below) + seconds(above)).items())


@given(lanes(Use.OURS))
def test_clipping_keeps_the_seconds_within(lane):
    assert seconds(clipped(lane, 10, 20)) == [(second, use) for second, use in seconds(lane) if 10 <= second < 20]


def test_a_stretch_that_a_window_cuts_keeps_its_own_times():
    lane = [Stretch(Use.OURS, 0, 14), Stretch(Use.OURS, 14, 15), Stretch(Use.HELD, 15, float("inf"))]
    assert list(in_window(lane, 13, 20)) == [
        Stretch(Use.OURS, 13, 14, whole_start=0),
        lane[1],
        Stretch(Use.HELD, 15, 20, is_open_ended=True),
    ]


@pytest.mark.parametrize("longer", list(Use))
def test_joining_short_stretches_hides_no_failure(longer):
    long = Stretch(Use.OURS, 9, 50, run=3)
    lane = [Stretch(Use.OURS, 0, 1, verdict=Verdict.FAIL), Stretch(longer, 1, 9), long]
    assert joined(lane, 10) == [Stretch(Use.OURS, 0, 9, verdict=Verdict.FAIL, count=2), long]
