"""HFR's clock, over days in which Redis's is set back and forth."""

import random

import pytest

from hfr_celery.core.model.clock import CATCH_UP_RATE, ClockReading, Correction, needed_correction

HOUR = 3600


class World:
    def __init__(self):
        self.true_time, self.error = 1_800_000_000.0, 0.0
        self.correction, self.reached = Correction(), 0.0
        self.last = {}  # each process's reading

    def read(self, process, *, own_lag=0.0):
        own = self.true_time - own_lag
        reading = ClockReading(self.true_time + self.error, self.correction, self.reached, own, own)
        if correction := needed_correction(self.last.get(process), reading):
            self.correction, reading = correction, reading._replace(correction=correction)
        self.last[process], self.reached = reading, reading.now
        return reading.now


@pytest.mark.parametrize("seed", range(5))
def test_time_passes_evenly_for_all_workers_whatever_is_done_to_the_clock_of_redis(seed):
    rng, world = random.Random(seed), World()
    now = max(world.read(process) for process in range(3))
    for _ in range(2000):
        world.true_time += (passed := rng.uniform(0, 120))
        if rng.random() < 0.01:
            world.error += rng.choice([-HOUR, 11 * HOUR, -11 * HOUR, 300, -30])
        earlier, now = now, [world.read(process) for process in rng.sample(range(3), 3)][-1]
        assert now - earlier == pytest.approx(passed, rel=CATCH_UP_RATE, abs=0.01 + CATCH_UP_RATE * passed)


@pytest.mark.parametrize("step", [-HOUR, 11 * HOUR])
def test_it_has_caught_up_after_twenty_times_the_step(step):
    world = World()
    world.read("worker")
    world.error = step
    world.read("worker")
    world.true_time += 20 * abs(step)
    assert world.read("worker") == world.true_time + step


@pytest.mark.parametrize("offset", [-HOUR, 0, HOUR])
def test_the_offset_is_the_same_by_either_clock(offset):
    correction = Correction(offset, 1000)
    for redis_time in range(1000, 30 * HOUR, 1000):
        left = correction.offset_at(redis_time)
        assert correction.offset_when(redis_time + left) == pytest.approx(left, abs=1e-6)


def test_a_process_that_starts_after_a_step_back_goes_on_from_the_last_stored_time():
    world = World()
    stopped_at = world.read("old")
    world.true_time, world.error = world.true_time + 60, -HOUR
    assert world.read("new") == stopped_at


def test_a_host_that_stood_still_does_not_set_the_others_back():
    world = World()
    world.read("frozen")
    world.true_time += HOUR
    world.read("other")
    assert world.read("frozen", own_lag=HOUR) == world.true_time


def test_a_step_of_years_forward_is_followed_unless_it_undoes_a_step_back():
    world, years = World(), 50 * 365 * 24 * HOUR
    for world.error in (0, -years, 0):
        assert world.read("worker") == pytest.approx(world.true_time, abs=0.01)
    world.error = years
    assert world.read("worker") == world.true_time + years
