"""Jobs that give their machine back or lose their reservation, with hours-long runs on a simulated clock."""

import pytest

from hfr_celery.core.model.policy import Policy
from tests.campaign_simulation.release import HOUR, MINUTE, Release, suites


@pytest.mark.parametrize(("lab", "estimate"), [("a", None), ("a", 3 * HOUR), ("aaa", None), ("aaa", 3 * HOUR)])
def test_jobs_that_give_a_machine_back_do_not_pile_up(lab, estimate):
    release = Release(lab, suites("a", 10), estimate=estimate)
    release.world.uncalibrated.add("lab:0")
    release.play(hours=8)
    assert release.most_jobs <= len(lab) + 2 * (estimate is None)
    assert {name for name, *_ in release.holds} == ({"lab:0"} if len(lab) > 1 else set())
    assert bool(release.brakes) == (len(lab) == 1)
    release.world.uncalibrated.clear()
    release.play().assert_each_run_has_one_result()


def test_a_machine_that_was_given_back_is_tried_again_without_an_executor_waiting():
    release = Release("aaa", suites("a", 20), estimate=3 * HOUR)
    release.world.uncalibrated.add("lab:0")
    release.play(hours=20)
    assert len(release.holds) > 2
    assert sum(job.waited > 0 for job in release.world.jobs.values()) == 1
    release.world.uncalibrated.clear()
    release.play().assert_each_run_has_one_result()
    assert any(run.attempts[-1].machine == "lab:0" for run in release.runs)


def test_a_job_whose_reservation_vanishes_gets_no_second_job_beside_it():
    release = Release("aa", suites("a", 6)).play(hours=2)
    [job] = [job for job in release.world.live if job.machine == "lab:0"]
    release.world.reboot("lab:0", 5 * MINUTE)
    job.next_at += 4 * HOUR  # so that the other machine is refilled meanwhile
    while job.phase == "testing":
        assert [other for other in release.world.live if other.machine == "lab:0"] == [job]
        release.play(hours=0.1)
    release.play().assert_each_run_has_one_result()


@pytest.mark.parametrize(("is_publishing", "conclusions"), [(False, ["cancelled", "success"]), (True, ["success"])])
def test_a_job_whose_machine_somebody_takes_unseen_is_repeated_unless_it_soon_ends(is_publishing, conclusions):
    release = Release("a", suites("a", 1), policy=Policy(MINUTE, max_re_runs=0)).play(hours=1)
    world = release.world
    world.reboot("lab:0", 5 * MINUTE)
    world.reservations["lab:0"] = ("alice",)
    if is_publishing:
        world.live[0].next_at = world.now + 20 * MINUTE
    assert not release.play(hours=1).world.live
    assert world.reservations.pop("lab:0") == ("alice",)
    release.play().assert_each_run_has_one_result()
    assert [job.conclusion for job in world.jobs.values()] == conclusions


@pytest.mark.parametrize("fate", ["success", "failure"])
@pytest.mark.parametrize("out_of_sight", [0, 5 * MINUTE])
def test_a_job_whose_reservation_vanishes_early_is_timed_to_its_end(fate, out_of_sight):
    release = Release("a", suites("a", 2), lambda run: fate, estimate=3 * HOUR).play(hours=0.3)
    release.world.reboot("lab:0", out_of_sight)
    release.play().assert_each_run_has_one_result()
    assert min(result.tested for result in release.memory.learned["a"]) > 2.9 * HOUR
