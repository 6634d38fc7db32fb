from hfr_celery.core.model.machines import in_sight, unreachable, unwatched

SEEN = in_sight(None, None, 10)


def test_a_machine_that_was_only_unwatched_was_never_unreachable():
    assert unwatched(SEEN, 20).time_unreachable(1000) is None


def test_a_first_failure_after_a_restart_is_not_as_old_as_the_stop():
    failing = unreachable(unwatched(SEEN, 20), "refused", 1000)
    assert (failing.since, failing.lost_at, failing.time_unreachable(1005)) == (1000, 20, (1000, 1005))
    assert unreachable(failing, "timed out", 1005).since == 1000


def test_a_failure_from_before_a_stop_stays_on_record_and_is_timed_afresh():
    stopped = unwatched(unreachable(SEEN, "refused", 18), 20)
    assert unwatched(stopped, 500).time_unreachable(1000) == (18, 20)
    again = unreachable(stopped, "refused", 1000)
    assert (again.since, again.time_unreachable(1005)) == (1000, (18, 1005))
    assert in_sight(again, None, 1010).time_unreachable(1020) is None
