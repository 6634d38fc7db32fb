import math

from hfr_celery.simulator import Fate, Timing
from tests.waiting import wait_until


def on_testbed(job):
    wait_until(lambda: job.testbed)
    return job


def test_jobs_take_the_first_free_testbed_and_wait_when_there_is_none(lab, api):
    first, second, third = api.start(), api.start(), api.start()
    wait_until(lambda: third.executor_wait)
    assert [job.testbed for job in lab.jobs] == ["lf_2n_icx_testbed001", "lf_2n_icx_testbed002", None]
    assert first.machine.holder == f"csit-vpp-perf-report-coverage-2602-2n-icx-{first.id}"
    second.finish()
    assert on_testbed(third).machine is second.machine
    assert lab.jobs.on_machines == [first, third]


def test_nodes_on_one_machine_exclude_each_other(lab, api):
    other = on_testbed(lab.jobs.start_other("3n-emr", Fate.HELD))
    job = api.start(node="2n-emr")
    wait_until(lambda: job.executor_wait)
    other.finish()
    assert on_testbed(job).reserved_at >= other.released_at
    assert lab.jobs.dispatched == [job]


def test_fates_decide_conclusions_and_a_node_without_machines_needs_none(lab, api):
    lab.jobs.script(Fate.PASSES, Fate.FAILS, Fate.CANCELLED, Fate.ODD)
    jobs = [api.start(node="2n-aws") for _ in range(4)]
    wait_until(lambda: all(job.conclusion for job in jobs))
    assert [job.conclusion for job in jobs] == ["success", "failure", "cancelled", "evaporated"]


def test_removing_a_reservation_evicts_a_live_job_but_not_a_killed_one(lab, api, ssh):
    lab.jobs.script(Fate.KILLED)
    killed, live = api.start(), on_testbed(api.start())
    wait_until(lambda: killed.conclusion)
    for job in (killed, live):
        assert ssh(job.machine, "rm -r /tmp/reservation_dir").exit_status == 0
    live.finish()
    assert (killed.evicted, live.evicted) == (False, True)


def test_a_rerun_reserves_again_under_the_same_name(lab, api):
    job = on_testbed(api.start())
    job.finish()
    wait_until(lambda: job.conclusion)
    job.rerun(Fate.HELD)
    on_testbed(job)
    assert [use.holder for use in job.uses] == [job.reservation_file] * 2
    assert api.get(f"/actions/runs/{job.id}").json()["run_attempt"] == 2


def test_an_endless_phase_lasts_until_the_job_is_told_to_proceed(lab, api):
    lab.jobs.timing = Timing(queue=math.inf)
    job = api.start()
    assert job.status == "queued"
    job.proceed()
    assert job.status == "in_progress"


def test_durations_depend_only_on_seed_and_inputs():
    def draw(seed, node):
        return Timing(test=(1, 9), seed=seed).of("test", {"node": node})

    assert draw(1, "2n-icx") == draw(1, "2n-icx")
    assert len({draw(1, "2n-icx"), draw(2, "2n-icx"), draw(1, "2n-emr")}) == 3


def test_a_handover_runs_from_a_release_to_the_next_dispatch_that_fits(lab, api):
    icx, _, emr = (on_testbed(api.start(node=node)) for node in ("2n-icx", "2n-icx", "2n-emr"))
    icx.finish()
    emr.finish()
    next_emr, next_icx = api.start(node="3n-emr"), api.start(node="2n-icx")
    assert lab.handover_delays() == [next_emr.created_at - emr.released_at, next_icx.created_at - icx.released_at]


def test_time_that_somebody_else_spends_on_a_machine_is_no_delay(lab, api):
    on_testbed(api.start(node="2n-emr")).finish()
    person = lab.machines[2].reserve()
    lab.machines[2].release()
    job = api.start(node="2n-emr")
    assert lab.handover_delays() == [job.created_at - person.end]
