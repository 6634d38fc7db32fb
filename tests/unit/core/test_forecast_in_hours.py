"""The forecast beside the real rules, with runs of hours on a simulated clock."""

import random

import pytest
from msgspec.structs import replace

from hfr_celery.core.blocking import pauses
from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.forecast.summary import CampaignForecast, NodeForecast
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from tests.campaign_simulation.forecasts import HOUR, Campaign, scores, world_of

ONE, TWO = [("a",)], [("a",), ("b",)]


def campaign_of(machines, *jobs, fate="success"):
    """Each job is its node, its hours and its number of runs. Its estimate is right."""
    world, runs = world_of(machines, random.Random(1)), []
    for node, hours, count in jobs:
        spec = Spec(node, "perf", "perf", "master", {"hours": str(hours)}, estimate=hours * HOUR)
        runs += [Run(len(runs) + repeat, spec, 5) for repeat in range(count)]
    return Campaign(world, runs, lambda run, hfr_id: world.add_job(run.spec.node, hfr_id, run.spec.estimate, fate))


def learned_hours(campaign):
    memory = campaign.manager.memory
    return [result.seconds / HOUR for run in memory.runs for result in memory.learned[job_of(run.spec)]]


def about(hours):
    return pytest.approx(hours, abs=0.3)


@pytest.mark.parametrize("require_results", [True, False])
def test_a_failure_after_ten_minutes_does_not_move_the_finish(require_results):
    campaign = campaign_of(TWO, ("a", 20, 17), ("b", 10, 10))
    campaign.manager.policy.require_results = require_results
    campaign.world.faulty.add("lab:0")
    campaign.play(0.2)
    before = campaign.forecast()
    campaign.world.faulty.clear()
    campaign.play(1)
    assert campaign.manager.runs[0].attempts[0].verdict.is_bad
    after = campaign.forecast()
    assert after.bottleneck.node == "a"
    assert (before.finish_at - after.finish_at) / HOUR == pytest.approx(0 if require_results else 20, abs=1)


@pytest.mark.parametrize("fate", ["success", "failure"])
@pytest.mark.parametrize("hours_seen", [0.07, 1])
def test_the_time_in_which_hfr_was_stopped_is_not_learned(fate, hours_seen):
    campaign = campaign_of(TWO, ("a", 4, 1), ("b", 8, 1), fate=fate)
    campaign.play(hours_seen + 0.07)
    campaign.world.until["stops"] = 16 * HOUR
    campaign.play(17)
    assert learned_hours(campaign) == about([4, 8])


@pytest.mark.parametrize("is_end_seen", [True, False])
@pytest.mark.parametrize("wait", [0.4, 8])
def test_waiting_for_a_machine_is_neither_learned_nor_taken_for_progress(wait, is_end_seen):
    campaign = campaign_of(ONE, ("a", 4, 1))
    while not campaign.world.jobs:
        campaign.step()
    campaign.world.reservations["lab:0"] = ("alice",)
    campaign.play(wait)
    waiting = campaign.forecast()
    assert (waiting.finish_at - waiting.made_at) / HOUR == about(4)
    assert waiting.assumptions == ["a-00, which somebody else has, is free at once"]
    del campaign.world.reservations["lab:0"]
    campaign.play(1)
    assert (campaign.forecast().finish_at - waiting.finish_at) / HOUR == about(0)
    campaign.world.until["stops"] = 0 if is_end_seen else 20 * HOUR
    campaign.play(21)
    assert learned_hours(campaign) == about([4])


def test_pauses_are_assumptions_of_the_runs_that_they_hold_back():
    campaign = campaign_of(TWO, ("a", 4, 3), ("b", 1, 1))
    campaign.play(2)
    campaign.manager.runs[1].paused = True
    campaign.manager.memory.update_blocks(lambda conditions: pauses.pause(conditions, ["b"]))
    forecast = campaign.forecast()
    assert (forecast.paused, forecast.assumptions) == (1, ["1 paused run is resumed before the other runs are done"])
    campaign.manager.memory.update_blocks(pauses.pause)
    assert "the pause in dispatching ends at once" in campaign.forecast().assumptions


def test_a_machine_is_given_up_only_after_settle_time_and_never_during_its_hold():
    campaign = campaign_of(ONE, ("a", 4, 3))
    campaign.play(1)
    campaign.world.until["lab:0"] = 100 * HOUR
    campaign.step()
    assert replace(campaign.forecast(), deadline=30 * HOUR).deadline_state == "will_be_met"
    campaign.play(0.2)
    assert replace(campaign.forecast(), deadline=30 * HOUR).deadline_state == "will_be_missed"
    assert campaign.forecast().assumptions == ["a-00 stays unreachable"]
    campaign.manager.memory.holds.placed["lab:0"] = Hold("new NIC", 0, until=10 * HOUR)
    assert campaign.forecast().finish_at / HOUR == about(18)
    assert campaign.forecast().assumptions == ["a-00, which is unreachable, works again when its hold ends"]


def test_a_deadline_is_at_risk_within_the_range_and_was_missed_once_it_has_passed():
    campaign = campaign_of(ONE, ("a", 4, 3))
    campaign.play(2)
    states = [replace(campaign.forecast(), deadline=hours * HOUR).deadline_state for hours in (1, 11, 13, 30)]
    assert states == ["was_missed", "will_be_missed", "at_risk", "will_be_met"]


def test_a_failed_gate_leaves_a_distant_deadline_open():
    behind = [NodeForecast("a", remaining=2, unknown=0, unserved=1, not_before=HOUR)]
    assert CampaignForecast(0, behind, 100 * HOUR, [], failed_gates=("smoke",)).deadline_state == "unknown"


def test_a_machine_that_keeps_being_taken_out_is_no_longer_counted_on():
    campaign = campaign_of(ONE * 2, ("a", 10, 10))
    campaign.world.faulty.add("lab:0")
    campaign.play(5)
    forecast = campaign.forecast()
    assert forecast.finish_at / HOUR == pytest.approx(100, abs=1)
    assert forecast.earliest < 60 * HOUR
    assert forecast.assumptions == ["a-00, on which runs keep getting no result, stays out of use"]


def test_a_brake_is_an_assumption_and_moves_the_end_of_the_range():
    campaign = campaign_of(TWO, ("a", 4, 2), ("a", 5, 2), ("b", 4, 2), ("b", 5, 2))
    campaign.world.until["missing builds"] = 100 * HOUR
    campaign.play(2)
    early = campaign.forecast()
    campaign.play(10)
    late = campaign.forecast()
    assert "the brake on perf@master ends at once" in late.assumptions
    assert ((late.latest - late.finish_at) - (early.latest - early.finish_at)) / HOUR == pytest.approx(10, abs=1)


def test_an_overdue_run_is_named_and_not_expected_to_end_this_second():
    campaign = campaign_of(ONE, ("a", 20, 1))
    campaign.play(1)
    campaign.world.jobs[1].next_at = 1000 * HOUR
    campaign.play(59)
    forecast = campaign.forecast()
    assert forecast.finish_at > forecast.made_at + HOUR
    assert forecast.assumptions == ["run 0 ends soon, after 2 d 11 h where 20 h 0 min is usual"]


def test_the_real_finish_lies_in_a_useful_range_nine_times_out_of_ten():
    found = [score for seed in range(12) for score in scores(seed, [("a",), ("a", "b"), ("b",)], 8)]
    assert sum(score.is_within for score in found) >= 0.85 * len(found) > 100
    assert sorted(score.width for score in found)[len(found) // 2] < 0.8
