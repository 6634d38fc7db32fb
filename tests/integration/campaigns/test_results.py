"""Attempts without a result, through the real tasks, store and watcher."""

import pytest

from hfr_celery.simulator import Build, Concurrency, Fate, Timing
from tests.sites import entry, suites
from tests.waiting import wait_until

TWO = [("2n-icx",)] * 2
AN_HOUR = {"estimate": 60}  # beside which any failure here is far too quick
HELD = {"fate": Fate.HELD}


def suites_tested(engine):
    return sorted(job.inputs["suite_gen_params"] for job in engine.lab.jobs.dispatched if job.tested)


def test_a_bad_machine_is_held_and_its_runs_get_their_results_elsewhere(make_engine):
    engine = make_engine(TWO, {"timing": Timing(setup=0.2, test=0.6, early_failure=0.5)}, auto_hold_minutes=60)
    engine.lab.machines[0].faulty = True
    engine.start(entry(suite=suites(4), **AN_HOUR))
    assert "had no result there" in engine.alert("lf_2n_icx_testbed001").text
    assert [run.verdict for run in engine.finish()] == ["Pass"] * 4
    assert suites_tested(engine) == suites(4)
    assert engine.testbed().hold.until == pytest.approx(engine.testbed().hold.since + 3600)
    spoiled = next(run for run in engine.runs() if any(a.no_result and a.machine for a in run.attempts))
    shown = engine.site.hfr("show", spoiled.number).stdout
    assert "Attempts without a result" in shown
    assert "where it usually takes 1 h 0 min" in shown
    assert "1 of 1 result" in shown


def test_a_missing_build_brakes_names_the_step_and_goes_on_by_itself(make_engine):
    engine = make_engine(TWO, settle_time=0.5, nr_of_re_runs=1)
    engine.lab.jobs.build = Build.MISSING
    engine.start(entry(suite=suites(4)))
    alert = engine.alert("have had no result")
    assert (alert.needs_person, alert.notify) == (True, True)
    assert "/actions/runs/" in alert.text
    assert "step '" in alert.text
    engine.lab.jobs.build = Build.GOOD
    assert [run.verdict for run in engine.finish()] == ["Pass"] * 4
    assert suites_tested(engine) == suites(4)


def test_a_workflow_that_is_edited_in_mid_campaign_loses_no_run(make_engine):
    engine = make_engine(TWO, settle_time=0.5)
    engine.submit(entry(suite=suites(4)))
    workflow = engine.lab.github.workflows["perf.yml"]
    inputs = workflow.inputs
    workflow.inputs = {key: value for key, value in inputs.items() if key != "dut"}
    assert "Unexpected inputs" in engine.start().alert("have had no result").text
    workflow.inputs = inputs
    assert [run.verdict for run in engine.finish()] == ["Pass"] * 4


def test_a_failure_that_stands_says_so_and_can_be_retried(make_engine):
    engine = make_engine(lab={"fate": Fate.RUNNER_LOST}, nr_of_re_runs=1).start(entry())
    [run] = engine.finish()
    assert (run.nr_of_runs, run.verdict) == (2, "Fail")
    engine.alert("1 run finished without a result")
    assert "without reaching a testbed" in engine.site.records()[0]["no_result"]["reason"]
    report = engine.site.hfr("report").stdout
    assert "Attempts without a result" in report
    assert "0 of 1 result" in report
    engine.lab.jobs.fate = Fate.PASSES
    assert engine.site.json("retry", "--no-result", "--yes") == {"runs": [1]}
    assert [run.verdict for run in engine.finish()] == ["Pass"]


def test_a_job_that_gives_a_machine_back_is_followed_to_the_next(make_engine):
    engine = make_engine(TWO, HELD | {"timing": Timing(setup=0.2, early_failure=0.5)})
    engine.lab.machines[0].uncalibrated = True
    engine.start(entry(**AN_HOUR))
    wait_until(lambda: engine.run().current and engine.run().current.testbed == "lf_2n_icx_testbed002")
    assert "gave it back" in engine.alert("lf_2n_icx_testbed001").text
    assert len(engine.lab.jobs.dispatched) == 1


def test_a_machine_that_reboots_under_a_job_is_kept_for_it(make_engine):
    engine = make_engine(lab=HELD).start(entry(repeat=2))
    job = engine.landed()
    engine.reaches("running")
    engine.lab.machines[0].reboot()
    wait_until(lambda: engine.run().current.reserves and engine.testbed().status == "reserved")
    assert len(engine.lab.jobs.dispatched) == 1
    job.finish("success")
    engine.landed(1).finish("success")
    assert [run.verdict for run in engine.finish()] == ["Pass"] * 2


@pytest.mark.parametrize("checks_readable", [True, False])
def test_a_concurrency_group_that_is_added_later_is_caught_by_the_brake(make_engine, checks_readable):
    engine = make_engine([("2n-icx",)] * 5, HELD, re_run_canceled=False)
    engine.submit(entry(suite=suites(5)))
    engine.lab.github.faults.checks_readable = checks_readable
    engine.lab.github.workflows["perf.yml"].concurrency = Concurrency("perf")
    assert "concurrency group" in engine.start().alert("have had no result").text
    wait_until(lambda: all(run.state != "finished" for run in engine.runs()))


def test_a_runner_that_is_lost_in_mid_test_gives_no_result(make_engine):
    engine = make_engine(lab=HELD, nr_of_re_runs=0).start(entry())
    job = engine.landed()
    engine.reaches("running")
    job.lose_runner()
    assert engine.finish()[0].no_result.cause == "runner_lost"


def test_a_time_out_is_not_repeated_although_re_runs_are_on(make_engine):
    engine = make_engine(lab=HELD).start(entry())
    job = engine.landed()
    engine.reaches("running")
    job.time_out()
    [run] = engine.finish()
    assert (run.nr_of_runs, run.conclusion, run.no_result.cause) == (1, "cancelled", "timed_out")


def test_a_run_that_overruns_is_told_and_one_with_a_timeout_is_cancelled(make_engine):
    engine = make_engine(TWO, HELD, settle_time=0.5)
    limited = entry(suite="#limited")
    limited["params"]["timeout"] = 0.01
    engine.start(entry(estimate=0.001), limited)
    assert "run 1 has lasted" in engine.alert("far beyond").text
    assert "timeout" in engine.reaches("finished", 2).no_result.reason
