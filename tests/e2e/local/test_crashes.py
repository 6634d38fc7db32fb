"""kill -9 of real processes in mid-campaign."""

from contextlib import suppress

import psutil
import pytest

from tests.sites import entry, is_alive, suites
from tests.waiting import wait_until

TWO = [("2n-icx",), ("2n-icx",)]


def assert_each_ran_once(site, count):
    assert site.completed_suites() == sorted(suites(count))
    assert len(site.lab.jobs.dispatched) == count
    assert {row["HFR ID"] for row in site.rows()} == {job.hfr_id for job in site.lab.jobs}
    assert {row["HFR conclusion"] for row in site.rows()} == {"success"}
    assert not any(machine.reserved for machine in site.lab.machines)


def kill_during_dispatch(site, number, kill):
    """GitHub has made the run, and its answer has not left yet: the worst moment."""

    def after_dispatch(job):
        if site.lab.jobs.dispatched.index(job) + 1 == number:
            kill()

    site.lab.github.faults.after_dispatch = after_dispatch


@pytest.mark.parametrize("victim", ["control", "redis-server"])
def test_a_killed_process_is_replaced_and_no_run_is_lost_or_doubled(make_site, victim):
    site = make_site(TWO)
    site.plan(entry(suite=suites(6)))
    kill_during_dispatch(site, 3, lambda: run.child(victim).kill())
    run = site.start("run")
    assert run.wait() == 0, run.output
    assert "ended with code -9 and is started again" in run.output, run.output
    assert_each_ran_once(site, 6)


@pytest.mark.parametrize("everything", [True, False], ids=["all at once", "hfr run alone"])
def test_a_killed_hfr_run_leaves_no_process_and_the_next_resumes(make_site, everything):
    site = make_site(TWO)
    site.plan(entry(suite=suites(6)))
    family = []

    def kill():
        family.extend(run.family())
        for process in (run.process, *(family if everything else ())):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    kill_during_dispatch(site, 3, kill)
    run = site.start("run")
    assert run.wait() == -9
    wait_until(lambda: not any(map(is_alive, family)))
    site.hfr("run")
    assert_each_ran_once(site, 6)


def test_a_worker_killed_in_mid_experiment_leaves_no_reservation_or_process(make_site):
    site = make_site(re_run_canceled=False)
    (machine,) = site.lab.machines
    first_try = site.folder / "first-try"
    command = f"test -s {first_try} || {{ echo $$ > {first_try}; exec sleep 600; }}"
    site.testcase("slow", {"Task": "Run.CliExecute", "Config": {"Parameters": command, "CWD": "."}})
    site.plan(experiments=[{"name": "slow", "node": "2n-icx", "descriptor": {"TestCases": ["slow"]}}])
    run = site.start("run")
    sleeper = psutil.Process(int(wait_until(lambda: first_try.exists() and first_try.read_text())))
    assert machine.reserved
    run.child("steps").kill()
    assert run.wait() == 0, run.output
    assert not machine.reserved
    assert not is_alive(sleeper)
    assert site.records()[0]["data"]["nr_of_runs"] == 2
