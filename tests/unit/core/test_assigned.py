"""The rules for testbeds that HFR picks and reserves, at the scale of hours."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from hfr_celery.core.lifecycle import lookout
from hfr_celery.core.model import lab as layout
from hfr_celery.core.model.attempts import Attempt, WorkflowRun
from hfr_celery.core.model.gaps import GapRule
from hfr_celery.core.model.machines import OwnFiles, in_sight
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.wishes import Wish
from hfr_celery.core.placement.orders import Remove, StandingOrders, due_command
from tests.campaign_simulation.invariants import check_step
from tests.campaign_simulation.manager import Manager
from tests.campaign_simulation.world import Pace, World

MINUTE, HOUR = 60, 3600
PACE = Pace(MINUTE, (2 * MINUTE, 5 * MINUTE), (HOUR, 3 * HOUR), 5 * MINUTE, 3 * MINUTE, (0, 0), 24 * HOUR, 24 * HOUR)


def assigned(suite="a", repeat=1, **more):
    return [Spec("n", suite, "perf", "main", {"suite": suite}, testbed_input="tb", estimate=2 * HOUR, **more)] * repeat


def campaign(specs, machines, **policy):
    lab = layout.Lab(layout.Testbed(f"tb{n}", "n", "host", n) for n in range(machines))
    runs = [Run(number, spec, 5) for number, spec in enumerate(specs)]
    return Manager(World(random.Random(1), lab, set(), PACE), Policy(MINUTE, **policy), runs)


def play(manager, until=lambda: False):
    while not (manager.is_done or until()):
        assert manager.world.now < 200 * HOUR
        manager.world.step()
        for _ in manager.work():
            check_step(manager)
    return manager.runs


def test_each_jobs_repeats_are_spread_over_the_machines():
    runs = play(campaign([spec for _ in range(6) for suite in "abcde" for spec in assigned(suite)], 3))
    used = Counter((run.spec.name, run.attempts[-1].testbed) for run in runs)
    assert sum(max(count - 2, 0) for count in used.values()) <= 2  # the last runs take whichever machine is free


def test_a_run_that_waits_for_its_testbed_lets_the_others_pass():
    runs = play(campaign([*assigned("a", 2, wish=Wish(("tb0",))), *assigned("b", 1, wish=Wish(avoid=("tb1",)))], 3))
    assert [run.attempts[-1].testbed for run in runs] == ["tb0", "tb0", "tb2"]
    assert runs[2].attempts[-1].started_at < runs[0].attempts[-1].ended_at


def test_a_run_without_a_result_waits_for_another_machine():
    manager = campaign(assigned("a", 2), 2, holds_bad_machines=False)
    manager.world.faulty.add("host:1")
    runs = play(manager)
    assert sorted([attempt.testbed for attempt in run.attempts] for run in runs) == [["tb0"], ["tb1", "tb0"]]
    assert all(run.has_result for run in runs)


def test_it_does_not_wait_for_a_machine_that_somebody_else_may_keep_for_ever():
    manager = campaign(assigned(), 2)
    manager.world.reservations["host:0"], manager.world.until["missing builds"] = ("alice",), 10 * MINUTE
    [run] = play(manager)
    assert ({attempt.testbed for attempt in run.attempts}, run.nr_of_runs > 1, run.has_result) == ({"tb1"}, True, True)


def test_a_faulty_machine_is_held_and_a_broken_build_brakes():
    manager = campaign([spec for suite in "abcd" for spec in assigned(suite, 3)], 4)
    world, memory = manager.world, manager.memory
    world.faulty.add("host:3")
    play(manager, lambda: memory.holds.placed)
    assert (list(memory.holds.placed), memory.conditions().brakes) == (["host:3"], [])
    world.until["broken builds"] = world.now + 8 * HOUR
    play(manager, lambda: memory.conditions().brakes)
    assert world.has("broken builds")
    assert all(run.has_result for run in play(manager))
    assert sum(job.did_the_work for job in world.jobs.values()) == 12


@pytest.mark.parametrize(("gaps", "expected"), [(GapRule(), range(2, 5)), (GapRule(after=None), [0])])
def test_a_machine_is_left_free_now_and_then_unless_that_is_off(gaps, expected):
    attempts = [run.attempts[-1] for run in play(campaign(assigned("a", 12), 1, gaps=gaps))]
    pauses = [later.started_at - earlier.ended_at for earlier, later in pairwise(attempts)]
    assert sum(pause >= 5 * MINUTE for pause in pauses) in expected


def test_somebody_elses_job_gets_the_machine_in_a_gap():
    manager = campaign(assigned("a", 8), 1)
    play(manager, lambda: manager.world.reservations)
    other = manager.world.add_job("n")
    play(manager, lambda: other.machine)
    assert other.machine
    assert manager.runs[-1].state is State.QUEUED


@pytest.mark.parametrize("fault", ["cannot be stopped", "cannot be found"])
def test_a_job_that_may_be_alive_keeps_its_machine_until_githubs_time_limit(fault):
    manager = campaign(assigned(), 1, max_waiting_time=HOUR)
    world = manager.world
    world.troubles.add("old server")
    play(manager, lambda: world.jobs)
    if fault == "cannot be found":
        world.jobs[1].visible_at = float("inf")
    else:
        world.jobs[1].fate = "immortal"
    [run] = play(manager)
    assert (run.conclusion, len(world.jobs), world.reservations) == ("gha_failure", 1, {})
    assert run.attempts[0].ended_at > 24 * HOUR


def test_a_job_whose_machine_somebody_takes_after_a_reboot_is_cancelled_and_repeated_elsewhere():
    manager = campaign(assigned(), 2, max_re_runs=0)
    world = manager.world
    play(manager, lambda: world.now > 30 * MINUTE)
    [first] = world.live
    world.reboot(first.given, 2 * MINUTE)
    world.reservations[first.given] = ("alice",)
    [run] = play(manager)
    assert (first.conclusion, run.has_result, world.reservations) == ("cancelled", True, {first.given: ("alice",)})
    assert first.ended_at < 45 * MINUTE


def test_a_reservation_that_the_last_release_made_is_still_recognised():
    own = OwnFiles("abc")
    machine = in_sight(None, ("hfr-experiment-0123456789-iabc",), 0)
    assert due_command("m", machine, StandingOrders({}, {"m": "0123456789"}, {}), own, 0) is None
    assert due_command("m", machine, StandingOrders({}, {}, {}), own, 0) == Remove(machine.reservation.files)


@pytest.mark.parametrize("count", [1, 5, 10, 11, 300])
def test_the_lookout_stays_within_its_rate_and_reads_a_run_that_left_the_list(count):
    runs = [
        Run(
            n, assigned()[0], 5, State.RUNNING, attempts=[Attempt("id", 0, github=WorkflowRun(n, status="in_progress"))]
        )
        for n in range(count)
    ]
    pages = count // 100 + 1 if lookout.needs_list(runs) else 0
    for listed in (range(1, count), ()):
        read = lookout.to_read(runs, listed, pages, 0) if pages else runs
        assert runs[0] in read
        assert len(read) + pages <= lookout.READS_PER_SECOND * lookout.round_time(runs) <= 10
