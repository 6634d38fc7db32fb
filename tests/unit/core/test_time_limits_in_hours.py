"""Runs that last too long, or that GitHub cancels, with hours-long runs on a simulated clock."""

import pytest

from hfr_celery.core.lifecycle.overruns import lessons_needed, overrun_of
from hfr_celery.core.model.job_endings import JobEnding
from hfr_celery.core.model.no_results import Cause
from hfr_celery.core.model.policy import Policy
from tests.campaign_simulation.release import HOUR, MINUTE, Release, odd_or_even, suites
from tests.campaign_simulation.world import Job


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
