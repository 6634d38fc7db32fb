from hfr_celery.core.forecast.bookings import Booking, Outset, Work, play
from hfr_celery.core.forecast.durations import Result, job_of, usual_seconds
from hfr_celery.core.model.gaps import BusySpell
from hfr_celery.core.model.holds import Hold, WaitingHold
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.lab import Testbed as Bed
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.wishes import Wish
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.queues import RunQueue

LAB = Lab([Bed("a1", "a", "m", 1), Bed("a2", "a", "m", 2), Bed("b1", "b", "m", 1)])


def bookings(*work, **outset):
    queued = [
        Work(Candidate(rank, rank, node, False), seconds, RunQueue("c", node, "perf", ()))
        for rank, (node, seconds) in enumerate(work)
    ]
    played = play(Outset(100, LAB, Policy(slots={"cloud": 2}), **outset), queued)
    return {booking.run: (booking.machine, booking.start, booking.end) for booking in played.bookings}


def result(machine, passed, seconds=100):
    return Result("job", machine, seconds, passed, 0)


def test_nodes_that_share_a_machine_take_turns_on_it():
    assert bookings(("b", 10), ("a", 50), ("a", 5), ("b", 10)) == {
        0: ("m:1", 100, 110),
        1: ("m:2", 100, 150),
        2: ("m:1", 110, 115),
        3: ("m:1", 115, 125),
    }


def test_runs_under_way_and_holds_delay_their_machines():
    holds = [WaitingHold(Hold("cabling", 0, until=135), "m:2")]
    played = bookings(("a", 10), ("a", 10), under_way=[Booking(9, "b", "m:1", 0, 130)], holds=holds)
    assert (played[0], played[1]) == (("m:1", 130, 140), ("m:2", 135, 145))


def test_a_hold_takes_its_machine_when_it_is_due_and_the_run_on_it_has_ended():
    later = WaitingHold(Hold("cabling", 0, seconds=50, start=105), "m:1")
    assert bookings(("b", 10), ("b", 10), holds=[later]) == {0: ("m:1", 100, 110), 1: ("m:1", 160, 170)}
    of_any = WaitingHold(Hold("debugging", 0, node="a"))
    assert bookings(("a", 10), ("a", 10), holds=[of_any]) == {0: ("m:1", 100, 110), 1: ("m:1", 110, 120)}


def placed(number, hours, **wish):
    return Work(Candidate(number, number, "a", True), hours * 3600, RunQueue("c", "a", "perf", (), Wish(**wish)))


def test_assigned_runs_keep_to_their_testbeds_and_leave_gaps():
    works = [placed(number, 4, only=("a1",)) for number in range(1, 5)] + [placed(5, 1, avoid=("a1", "a2"))]
    played = play(Outset(0, LAB, Policy()), works).bookings
    assert [(b.machine, b.start) for b in played] == [("m:1", at) for at in (0, 14400, 28800 + 300, 43200 + 300)]
    outset = Outset(0, LAB, Policy(), [Booking(9, "a", "m:1", -7200, 100)], stretches={"m:1": BusySpell(-30000)})
    assert play(outset, works[:1]).bookings[-1].start == 100 + 300


def test_a_run_that_no_machine_can_serve_gets_no_booking():
    assert list(bookings(("b", 10), ("a", 10), out_of_use={"m:1"})) == [1]


def test_slots_run_so_many_at_once():
    assert [end for _, _, end in bookings(*[("cloud", 10)] * 5).values()] == [110, 110, 120, 120, 130]


def test_a_job_is_the_same_on_every_branch():
    def job(branch, suite):
        return job_of(Spec("a", branch, "perf", branch, {"branch": branch, "suite": f"{suite} of rls2606"}))

    assert job("rls2602", "ip4") == job("master", "ip4") != job("master", "ip6")


def test_failures_teach_a_duration_unless_they_are_few_and_far_too_quick():
    quick = result("m", False, 1)
    assert usual_seconds([quick, quick, result("m", True, 100)]) == 100
    assert usual_seconds([result("m", False, 60), result("m", True, 100)]) == 80
    assert usual_seconds([result("m", False, 40)], estimate=100) == 40
    assert usual_seconds([quick], estimate=100) == 100
    assert usual_seconds([quick] * 3, estimate=100) == 1
    assert usual_seconds([]) is None
