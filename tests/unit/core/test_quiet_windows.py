from datetime import datetime

import pytest

from hfr_celery.config.document import parse_document
from hfr_celery.config.settings import Settings
from hfr_celery.config.validation import validate
from hfr_celery.core.forecast.bookings import Outset, Work, play
from hfr_celery.core.model import lab
from hfr_celery.core.model.quiet import earliest_start
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.queues import RunQueue
from hfr_celery.errors import InputError

HOUR = 3600
NIGHTLY = "{days: weekdays, from: 01:00, to: 05:00, zone: Europe/Bratislava}"


def policy(windows):
    return validate(Settings, parse_document(f"slots: {{s: 1}}\nquiet_windows: {windows}".encode(), "conf")).policy


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("window", "now", "hours", "start"),
    [
        (NIGHTLY, "2027-01-04T21:00+01:00", 4, "2027-01-04T21:00+01:00"),
        (NIGHTLY, "2027-01-04T21:01+01:00", 4, "2027-01-05T05:00+01:00"),
        (NIGHTLY, "2027-01-05T01:00+01:00", 0, "2027-01-05T05:00+01:00"),
        (NIGHTLY, "2027-07-06T02:00+02:00", 1, "2027-07-06T05:00+02:00"),
        (NIGHTLY, "2027-01-04T12:00+01:00", 30, "2027-01-08T05:00+01:00"),
        (NIGHTLY, "2027-01-04T12:00+01:00", 80, None),
        ("{days: SAT, from: 22:00, to: 6:00, zone: Europe/Bratislava}", "2027-03-28T01:00Z", 1, "2027-03-28T04:00Z"),
        ("{days: fri-mon, from: 00:00, to: 24:00, zone: UTC}", "2027-01-08T12:00Z", 1, "2027-01-12T00:00Z"),
        ("{from: 00:00, to: 24:00, zone: UTC}", "2027-01-08T12:00Z", 0, None),
    ],
)
def test_a_run_starts_in_the_first_gap_that_is_long_enough(window, now, hours, start):
    assert earliest_start(policy(f"{{n: {window}}}").quiet_windows["n"], hours * HOUR, at(now)) == (start and at(start))


@pytest.mark.parametrize(
    ("window", "words"),
    [
        ("{from: 01:00, to: 05:00}", "'zone' is missing"),
        ("{from: 01:00, to: 05:00, zone: Europe/Bratislav}", "'Europe/Bratislava'"),
        ("{from: 1am, to: 05:00, zone: UTC}", "time of day"),
        ("{days: workdays, from: 01:00, to: 05:00, zone: UTC}", "weekdays"),
        ("{day: mon, from: 01:00, to: 05:00, zone: UTC}", "the nearest known one is 'days'"),
    ],
)
def test_a_faulty_window_is_refused(window, words):
    with pytest.raises(InputError, match=words):
        policy(f"{{n: [{window}]}}")


@pytest.mark.parametrize("node", ["n", "s"])
def test_the_forecast_fills_the_evening_with_short_runs_and_books_none_that_never_fits(node):
    now, queue = at("2027-01-04T22:00+01:00"), RunQueue("", node, "w", ())
    outset = Outset(now, lab.Lab([lab.Testbed("a", "n", "a", 22)]), policy(f"{{{node}: {NIGHTLY}}}"))
    works = [Work(Candidate(n, n, node, False), hours * HOUR, queue) for n, hours in enumerate([100, 6, 2, 2], 1)]
    bookings = play(outset, works).bookings
    assert [(booking.run, (booking.start - now) / HOUR) for booking in bookings] == [(3, 0), (2, 7), (4, 13)]
