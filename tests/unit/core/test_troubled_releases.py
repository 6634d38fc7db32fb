"""The rules about results, bad machines and brakes, with hours-long runs on a simulated clock."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from hfr_celery.core.blocking.blocks import BlockKind
from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.lifecycle import operations
from hfr_celery.core.lifecycle.overruns import lessons_needed, overrun_of
from hfr_celery.core.model.attempts import Stop, StopKind
from hfr_celery.core.model.job_endings import JobEnding
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.lab import Testbed as Bed
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec
from tests.campaign_simulation.manager import Manager
from tests.campaign_simulation.world import Job, Pace, World

MINUTE, HOUR = 60, 3600
PACE = Pace(MINUTE, (120, 240), (3 * HOUR, 4 * HOUR), 10 * MINUTE, 180, (60, 120), 24 * HOUR)


class Release:
    """`lab` has a node's name for each machine, and `suites` a node's and a suite's for each run."""

    def __init__(self, lab, suites, fate=lambda run: "success", policy=None, campaign_of=None, **spec):
        testbeds = [Bed(f"{node}{port}", node, "lab", port) for port, node in enumerate(lab)]
        self.world = World(random.Random(1), Lab(testbeds), set(), PACE)
        specs = [Spec(suite[0], "perf", "perf", "master", {"suite": suite}, **spec) for suite in suites]
        runs = [Run(number, spec, 5) for number, spec in enumerate(specs)]
        for run in runs if campaign_of else ():
            run.campaign = campaign_of(run)
        self.fate, self.takes = fate, lambda run: None
        self.manager = Manager(self.world, policy or Policy(tick_interval=MINUTE), runs, self._make_job)
        self.memory, self.runs = self.manager.memory, runs
        self.holds, self.brakes, self.most_jobs = [], set(), 0

    def _make_job(self, run, hfr_id):
        return self.world.add_job(run.spec.node, hfr_id, self.takes(run), self.fate(run))

    def play(self, hours=None):
        """For so many hours, or to its end."""
        end = self.world.now + (hours or 200) * HOUR
        while self.world.now < end and not self.manager.is_done:
            self.world.step()
            list(self.manager.work())
            self.brakes |= {block.kind for block in self.memory.conditions().brakes}
            self.most_jobs = max(self.most_jobs, sum(job.phase != "publishing" for job in self.world.live))
            held = ((name, hold.since, hold.until) for name, hold in self.memory.holds.placed.items())
            self.holds += [hold for hold in held if hold not in self.holds]
        assert hours or self.manager.is_done
        return self

    @property
    def wasted(self):
        return [job for job in self.world.jobs.values() if job.conclusion and not job.did_the_work]

    def assert_each_run_has_one_result(self):
        tested = Counter(self.manager.requests.run_of[j.hfr_id] for j in self.world.jobs.values() if j.did_the_work)
        assert [(tested[run.number], run.has_result) for run in self.runs] == [(1, True)] * len(self.runs)


def suites(node, count, repeat=1):
    return [f"{node}{number}" for number in range(count)] * repeat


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


def odd_or_even(run):
    return "odd" if run.number % 2 else "even"


def test_a_campaigns_broken_build_loses_it_no_run_and_holds_up_no_other_campaign():
    def fate(run):
        return "lost runners" if run.campaign == "odd" and HOUR < release.world.now < 14 * HOUR else "success"

    release = Release("aaa", suites("a", 24), fate, campaign_of=odd_or_even)
    release.play(hours=10)
    assert [brake.campaign for brake in release.memory.conditions().brakes] == ["odd"]
    assert [run.campaign for run in release.runs if run.state is State.RUNNING] == ["even"] * 3
    release.play().assert_each_run_has_one_result()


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


@pytest.fixture
def without_annotations(monkeypatch):
    monkeypatch.setattr(Job, "ending", lambda job: JobEnding("test", seconds=job.ended_at - job.created_at))


@pytest.mark.usefixtures("without_annotations")
def test_an_unknown_time_limit_is_recognised_when_it_strikes_again():
    release = Release("a", suites("a", 1), lambda run: "time-outs", Policy(MINUTE, re_run_canceled=True))
    release.takes = lambda run: 8 * HOUR
    [run] = release.play().runs
    assert (len(run.attempts), run.no_result.cause) == (2, Cause.TIMED_OUT)


@pytest.mark.usefixtures("without_annotations")
@pytest.mark.parametrize(("count", "campaign_of"), [(5, None), (6, None), (12, odd_or_even)])
def test_runs_that_were_braked_for_cancelling_each_other_are_repeated_to_the_last(count, campaign_of):
    def cancel_the_others(run):
        for job in list(release.world.live):
            release.world.cancel(job, force=True)
        return "success"

    release = Release("aa", suites("a", count), cancel_the_others, campaign_of=campaign_of)
    release.play().assert_each_run_has_one_result()
    assert release.brakes


def test_a_job_that_timed_out_through_waiting_for_a_testbed_runs_again():
    release = Release("a", suites("a", 1), lambda run: "success" if len(run.attempts) > 1 else "time-outs")
    release.play(hours=0.02).world.reservations["lab:0"] = ("somebody",)
    release.play(hours=4).world.reservations.clear()
    release.play().assert_each_run_has_one_result()
    assert release.runs[0].attempts[0].no_result.cause is Cause.TIMED_OUT


def test_a_time_out_is_named_and_not_repeated():
    release = Release("a", suites("a", 1), lambda run: "time-outs", Policy(MINUTE, re_run_canceled=True)).play()
    [run] = release.runs
    assert (len(run.attempts), run.conclusion, run.no_result.cause) == (1, "cancelled", Cause.TIMED_OUT)
    assert "timeout-minutes" in run.no_result.reason


def test_a_run_is_cancelled_for_good_at_its_timeout():
    release = Release("a", suites("a", 1), policy=Policy(MINUTE, re_run_canceled=True), timeout=HOUR).play()
    [run] = release.runs
    assert (len(run.attempts), run.no_result.cause) == (1, Cause.TIMED_OUT)
    assert HOUR < release.world.now < 1.2 * HOUR


def test_a_run_that_lasts_far_beyond_its_usual_time_is_told():
    def overrun():
        run, learned = release.runs[1], release.memory.learned
        return overrun_of(run, {key: learned[key] for key in lessons_needed([run])}, [], release.memory.conditions())

    release = Release("a", suites("a", 1, 2)).play(hours=5)
    release.world.live[0].next_at += 72 * HOUR
    release.play(hours=4)
    assert overrun() is None
    release.play(hours=4)
    assert overrun().lasted > 2 * overrun().usual >= 6 * HOUR
