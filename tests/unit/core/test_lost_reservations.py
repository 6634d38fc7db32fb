import pytest

from hfr_celery.core.lifecycle.lost_reservations import how_lost, watched_from
from hfr_celery.core.model.machines import Machine, Problem, Reservation

BEGAN, BACK, NOW = 100, 5000, 5010


@pytest.mark.parametrize(
    ("machine", "how"),
    [
        (Machine(0, reservation=Reservation(("ours",), 99)), None),
        (Machine(0, reservation=Reservation(("note", "ours"), 200)), None),
        (Machine(200, Problem.UNREACHABLE), None),
        (Machine(0), "was removed"),
        (Machine(0, reservation=Reservation((), 200)), "was removed"),
        (Machine(0, reservation=Reservation(("ours",), 200)), "was removed"),
        # After a reboot:
        (Machine(BACK), None),
        (Machine(BACK, reservation=Reservation(("ours",), BACK + 1)), None),
        (Machine(BACK, reservation=Reservation(("job-7",), BACK)), "was taken over by job-7"),
        (Machine(200, reservation=Reservation(("ours",), BACK)), "was removed"),
    ],
)
def test_a_reservation_is_lost_if_it_is_removed_or_taken_and_not_by_a_reboot(machine, how):
    assert how_lost(machine, "ours", BEGAN, NOW) == how


def test_a_reservation_that_was_seen_just_after_the_scheduler_read_the_time_is_not_taken_for_a_new_one():
    machine = Machine(0, reservation=Reservation(("ours",), BEGAN + 0.01))
    assert how_lost(machine, "ours", watched_from(machine, BEGAN), NOW) is None
