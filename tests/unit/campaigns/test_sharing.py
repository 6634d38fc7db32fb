"""Turns between campaigns, and gates, in the scheduler's rules and in the forecast that plays them."""

from collections import Counter

import pytest

from hfr_celery.core.campaigns.gates import gate_of
from hfr_celery.core.forecast.bookings import Booking, Outset, Work, play
from hfr_celery.core.model import lab
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.queues import RunQueue, open_queues, queue_of

HOUR = 3600


def outset(*nodes, **more):
    testbeds = [lab.Testbed(f"{node}{place}", node, "host", place) for place, node in enumerate(nodes)]
    return Outset(0, lab.Lab(testbeds), Policy(slots={"cloud": 1}), **more)


def run(number, campaign="a", node="x", prio=5, needs=(), **more):
    made = Run(number, Spec(node, "job", "perf", needs=needs), prio, campaign=campaign, **more)
    return Work(Candidate(made.rank, number, node, False), HOUR, queue_of(made))


def order(played):
    return [booking.run for booking in sorted(played.bookings, key=lambda booking: booking.start)]


@pytest.mark.parametrize(("machines", "node"), [("x", "x"), ("xxx", "x"), ("", "cloud")])
def test_campaigns_take_turns_within_a_priority(machines, node):
    queued = [*(run(number, "a", node) for number in (1, 2, 3, 4)), *(run(number, "b", node) for number in (5, 6))]
    assert order(play(outset(*machines), queued)) == [1, 5, 2, 6, 3, 4]


def test_a_priority_goes_before_a_turn_and_first_goes_before_all():
    urgent = [run(2, "b", prio=1), run(3, "b", prio=1)]
    first = [run(4, prio=9, put_first_at=10), run(5, prio=9, put_first_at=20)]
    assert order(play(outset("x"), [run(1), *urgent, *first])) == [5, 4, 2, 3, 1]


def test_runs_behind_a_gate_wait_for_all_of_it_on_any_node():
    gate = {1: ("a", "smoke"), 2: ("a", "smoke")}
    queued = [run(2), run(3, node="y", needs=("smoke",)), run(4, "b", node="y", needs=("smoke",))]
    bookings = play(outset("x", "y", gate_of=gate, under_way=[Booking(1, "x", "host:0", 0, HOUR)]), queued).bookings
    assert {booking.run: booking.start / HOUR for booking in bookings} == {1: 0, 2: 1, 3: 2, 4: 0}


def test_nothing_behind_a_failed_gate_is_forecast_to_start():
    queued = [run(1, needs=("smoke",)), run(2, needs=("second",)), run(3)]
    assert order(play(outset("x", failed_gates={("a", "smoke")}, gate_of={1: ("a", "second")}), queued)) == [3]


@pytest.mark.parametrize(
    ("counts", "campaign", "is_open"),
    [
        ({"passed": 2}, {}, True),
        ({"passed": 1, "pending": 1}, {}, False),
        ({"passed": 1, "failed": 1}, {}, False),
        ({"failed": 1}, {"overridden_gates": ["smoke"]}, True),
        ({"passed": 2}, {"applying_since": 1}, False),
    ],
)
def test_a_queue_is_open_when_its_gates_have_passed_or_are_overridden(counts, campaign, is_open):
    campaign, queue = Campaign("id", 0, name="a", **campaign), RunQueue("a", "x", "perf", ("smoke",))
    gates = {("a", "smoke"): gate_of(campaign, "smoke", Counter(counts))}
    assert bool(open_queues([queue], [campaign], gates)) is is_open
