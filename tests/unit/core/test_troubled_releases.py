"""The rules about results, bad machines and brakes, with hours-long runs on a simulated clock."""

from itertools import pairwise

import pytest

from hfr_celery.core.blocking.blocks import BlockKind
from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.lifecycle import operations
from hfr_celery.core.model.attempts import Stop, StopKind
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import State
from tests.campaign_simulation.release import HOUR, MINUTE, PACE, Release, odd_or_even, suites


def test_a_streak_of_honest_failures_triggers_nothing():
    release = Release("aaa", suites("a", 4, 3), lambda run: "failure").play()
    release.assert_each_run_has_one_result()
    assert (release.wasted, release.holds, release.brakes) == ([], [], set())


@pytest.mark.parametrize("fate", ["success", "failure"])
@pytest.mark.parametrize("jobs", [1, 12])
def test_a_bad_machine_is_taken_out_in_a_first_campaign_and_costs_no_re_run(fate, jobs):
    release = Release("aaa", suites("a", jobs, 12 // jobs), lambda run: fate, Policy(MINUTE, max_re_runs=0))
    release.world.faulty.add("lab:0")
    release.play().assert_each_run_has_one_result()
    lengths = [until - since for name, since, until in release.holds if name == "lab:0"]
    assert len(release.holds) == len(lengths) > 2
    assert lengths == sorted(set(lengths))
    assert len(release.wasted) <= 12
    assert not release.brakes


def test_two_bad_machines_of_three_do_not_stop_the_third():
    release = Release("aaa", suites("a", 5), estimate=3 * HOUR)
    release.world.faulty |= {"lab:0", "lab:1"}
    release.play().assert_each_run_has_one_result()
    assert release.world.now < 1.05 * sum(job.takes for job in release.world.jobs.values() if job.did_the_work)


def test_a_repaired_machine_comes_back_by_itself():
    release = Release("aa", suites("a", 12), estimate=3 * HOUR)
    release.world.faulty.add("lab:0")
    release.play(hours=2).world.faulty.clear()
    release.play().assert_each_run_has_one_result()
    assert sum(run.attempts[-1].machine == "lab:0" for run in release.runs) >= 5


def test_a_node_with_one_machine_is_paused_instead_and_the_other_node_goes_on():
    release = Release("ab", suites("a", 4) + suites("b", 2), estimate=3 * HOUR)
    release.world.faulty.add("lab:0")
    release.play(hours=9)
    assert (release.holds, release.brakes) == ([], {BlockKind.NODE_BRAKE})
    assert [run.has_result for run in release.runs] == [False] * 4 + [True] * 2
    release.world.faulty.clear()
    release.play().assert_each_run_has_one_result()


@pytest.mark.parametrize("fault", ["broken builds", "missing builds", "edited workflows"])
def test_a_night_of_trouble_is_sat_out_with_one_trial_at_a_time(fault):
    release = Release("aabb", suites("a", 8) + suites("b", 8)).play(hours=5)
    mended_at = release.world.until[fault] = release.world.now + 10 * HOUR
    release.play(hours=5)
    [brake] = release.memory.conditions().brakes
    assert brake.kind is BlockKind.WORKFLOW_BRAKE
    release.most_jobs = 0
    assert release.play(hours=5).most_jobs <= 1
    release.play(hours=1)
    assert sum(run.state is State.RUNNING for run in release.runs) == 4
    release.play().assert_each_run_has_one_result()
    starts = sorted(
        a.started_at for run in release.runs for a in run.attempts if brake.since < a.started_at < mended_at
    )
    assert max(later - earlier for earlier, later in pairwise(starts)) <= 20 * MINUTE


@pytest.mark.parametrize("lab", ["aaa", "aabb"])
def test_no_trial_is_spent_on_a_bad_machine_whose_hold_ends_under_the_brake(lab):
    release = Release(lab, [suite for node in sorted(set(lab)) for suite in suites(node, 16)], estimate=3 * HOUR)
    release.world.faulty.add("lab:0")
    release.play(hours=5).world.until["missing builds"] = mended_at = 15 * HOUR
    assert release.play(hours=9).memory.conditions().brakes
    assert max(until for _, since, until in release.holds if since < 5 * HOUR) < mended_at
    release.play(hours=2)
    landed = [a for run in release.runs for a in run.attempts if a.stays and a.stays[0].since >= mended_at]
    assert min(landed, key=lambda attempt: attempt.started_at).machine != "lab:0"


def test_trials_come_back_to_a_machine_that_was_bad_once_the_others_have_failed_as_often():
    release = Release("aa", suites("a", 8), estimate=3 * HOUR)
    release.world.faulty.add("lab:0")
    release.play(hours=3).world.until["missing builds"] = 8 * HOUR
    release.play(hours=5).world.faulty = {"lab:1"}
    assert release.memory.conditions().brakes
    release.play().assert_each_run_has_one_result()


def test_a_build_that_is_broken_from_the_start_is_found_out_once_one_run_has_tested():
    release = Release("aa", suites("a", 16))
    release.world.until["broken builds"] = HOUR
    release.play().assert_each_run_has_one_result()
    learned = [result.tested for run in release.runs for result in release.memory.learned[job_of(run.spec)]]
    assert len(learned) == 16
    assert min(learned) >= 3 * HOUR


def test_a_campaigns_broken_build_loses_it_no_run_and_holds_up_no_other_campaign():
    def fate(run):
        return "lost runners" if run.campaign == "odd" and HOUR < release.world.now < 14 * HOUR else "success"

    release = Release("aaa", suites("a", 24), fate, campaign_of=odd_or_even)
    release.play(hours=10)
    assert [brake.campaign for brake in release.memory.conditions().brakes] == ["odd"]
    assert [run.campaign for run in release.runs if run.state is State.RUNNING] == ["even"] * 3
    release.play().assert_each_run_has_one_result()


def test_a_hold_that_one_campaigns_build_has_led_to_ends_with_the_brake_on_that_campaign():
    def fate(run):
        return "broken builds" if run.campaign == "odd" else "success"

    policy = Policy(MINUTE, first_hold=24 * HOUR)
    release = Release("aaaa", suites("a", 40), fate, policy, campaign_of=odd_or_even, estimate=3 * HOUR).play(hours=5)
    assert release.holds
    assert (release.brakes, release.memory.holds.placed) == ({BlockKind.NODE_BRAKE}, {})


@pytest.mark.parametrize("fault", ["broken builds", "missing builds"])
def test_a_fault_that_two_campaigns_share_brakes_both(fault):
    release = Release("aaa", suites("a", 12), campaign_of=odd_or_even).play(hours=1)
    release.world.until[fault] = 10 * HOUR
    assert {brake.campaign for brake in release.play(hours=8).memory.conditions().brakes} == {"odd", "even"}
    assert sum(run.state is State.RUNNING for run in release.play(hours=2).runs) == 3
    release.play().assert_each_run_has_one_result()


def test_a_broken_job_is_paused_alone():
    def fate(run):
        return "lost runners" if run.spec.inputs["suite"] == "a-broken" else "success"

    release = Release("aa", ["a-broken"] * 5 + suites("a", 4), fate).play(hours=10)
    assert release.brakes == {BlockKind.JOB_BRAKE}
    assert [run.has_result for run in release.runs] == [False] * 5 + [True] * 4
    release.fate = lambda run: "success"
    release.play().assert_each_run_has_one_result()


@pytest.mark.parametrize(
    ("fate", "cause"), [("lost runners", Cause.NO_TESTBED), ("startup failures", Cause.NOT_STARTED)]
)
def test_one_run_alone_uses_up_its_re_runs_and_then_its_failure_stands(fate, cause):
    release = Release("aa", suites("a", 3), lambda run: "success" if run.number else fate).play()
    run = release.runs[0]
    assert (len(run.attempts), run.verdict.is_bad, run.no_result.cause) == (4, True, cause)
    assert not release.brakes


@pytest.mark.parametrize("fault", ["broken builds", "missing builds", "edited workflows"])
@pytest.mark.parametrize(("lab", "count"), [("a", 2), ("aa", 3), ("ab", 2)])
def test_the_last_runs_of_a_release_wait_for_the_build_to_be_mended(fault, lab, count):
    release = Release(lab, [suite for node in sorted(set(lab)) for suite in suites(node, count)]).play(hours=1)
    release.world.until[fault] = 10 * HOUR
    assert release.play(hours=8).memory.conditions().brakes
    release.play().assert_each_run_has_one_result()


def test_a_broken_run_among_others_that_work_gets_just_its_re_runs():
    release = Release("aa", suites("a", 8), lambda run: "lost runners" if run.number == 2 else "success").play()
    assert [run.has_result for run in release.runs] == [run.number != 2 for run in release.runs]
    assert len(release.runs[2].attempts) == 4
    assert release.world.now < 16 * HOUR


def test_a_last_run_that_never_gets_a_result_is_given_up_after_a_day():
    release = Release("a", suites("a", 2), lambda run: "lost runners" if run.number else "success").play()
    assert release.runs[1].no_result.cause is Cause.NO_TESTBED
    assert 24 * HOUR < release.world.now - release.runs[0].attempts[0].ended_at < 25 * HOUR
    assert not release.memory.conditions().brakes


def test_one_setting_turns_it_all_off():
    release = Release("aa", suites("a", 8), policy=Policy(MINUTE, require_results=False), estimate=3 * HOUR)
    release.world.faulty.add("lab:0")
    release.play()
    assert (len(release.world.jobs), release.holds, release.brakes) == (8, [], set())
    assert not any(run.no_result for run in release.runs)


def test_a_long_wait_for_a_testbed_does_not_hide_a_quick_failure_whose_end_was_not_seen():
    release = Release("a", suites("a", 1), estimate=3 * HOUR).play(hours=0.02)
    world = release.world
    world.reservations["lab:0"], world.faulty = ("somebody",), {"lab:0"}
    release.play(hours=3).world.reservations.clear()
    release.play(hours=0.1).world.until["lab:0"] = world.until["outages"] = world.now + 2 * HOUR
    world.faulty.clear()
    release.play().assert_each_run_has_one_result()
    assert release.runs[0].attempts[0].no_result.cause is Cause.TOO_QUICK


def test_a_job_that_came_and_went_unseen_has_a_result():
    release = Release("a", suites("a", 1), lambda run: "failure", estimate=3 * HOUR).play(hours=0.02)
    release.world.until["lab:0"] = 5 * HOUR
    release.play().assert_each_run_has_one_result()


@pytest.mark.parametrize("lab", ["a", "aa"])
@pytest.mark.parametrize("jobs", [1, 12])
def test_one_hung_run_does_not_make_honest_failures_look_short(lab, jobs):
    release = Release(lab, suites("a", jobs, 12 // jobs), lambda run: "failure")
    release.takes = lambda run: 5 * HOUR if run.number == 4 else 40 * MINUTE
    release.play().assert_each_run_has_one_result()
    assert (release.holds, release.brakes) == ([], set())


def test_hours_of_testing_are_never_repeated_on_a_guess():
    release = Release("aa", suites("a", 1, 6), lambda run: "failure")
    release.takes = lambda run: 20 * HOUR if run.number < 3 else 2 * HOUR
    release.play().assert_each_run_has_one_result()


def test_the_trials_of_a_broken_job_leave_the_machines_to_the_other_runs():
    release = Release("aa", ["a-broken"] * 6 + suites("a", 12), estimate=3 * HOUR)
    release.world.pace = PACE._replace(early_failure=10 * MINUTE)
    release.fate = lambda run: "failure" if run.number < 6 else "success"
    release.takes = lambda run: 10 * MINUTE if run.number < 6 else 3 * HOUR
    release.play(hours=21)
    assert release.brakes == {BlockKind.JOB_BRAKE}
    assert all(run.has_result for run in release.runs[6:])


def test_a_brake_ends_when_its_runs_are_cancelled_even_if_one_fails_before_its_cancel():
    release = Release("aa", suites("a", 4), lambda run: "lost runners").play(hours=1)
    while not (trials := [run for run in release.runs if run.current and run.current.github]):
        release.play(hours=0.01)
    trials[0].current.stop = Stop(StopKind.OPERATOR, "cancelled", asked_at=release.world.now, accepted=True)
    for run in release.runs:
        release.memory.update(run.number, operations.cancel)
    release.play()
    assert trials[0].no_result
    assert not release.memory.conditions().brakes
