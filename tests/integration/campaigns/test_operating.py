import shutil

import pytest

from hfr_celery.errors import InputError
from hfr_celery.service.commands import operating
from hfr_celery.simulator import Fate
from tests.sites import entry, suites
from tests.waiting import wait_until


def test_cancel_says_what_it_will_touch_and_needs_consent(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}).start(entry(suite=suites(3)))
    job = engine.landed()
    refused = engine.site.hfr("cancel", "--node", "2n-icx", code=2)
    assert "This cancels 3 runs, 1 under way" in refused.stderr
    assert not job.cancel_requests
    engine.site.hfr("cancel", "--name", "*-2n-icx", answer="y\n")
    assert [run.conclusion for run in engine.finish()] == ["cancelled"] * 3
    assert len(engine.lab.jobs.dispatched) == 1


def test_cancel_with_rerun_runs_it_again_even_with_re_runs_off(make_engine):
    engine = make_engine(re_run_canceled=False)
    engine.lab.jobs.script(Fate.HELD)
    engine.site.hfr("cancel", engine.start(entry()).landed().hfr_id, "--rerun", "--yes")
    [run] = engine.finish()
    assert (run.verdict, run.nr_of_runs) == ("Pass", 2)


def test_retry_reopens_a_finished_campaign_and_replaces_the_verdict(make_engine):
    engine = make_engine(require_results=False)
    engine.lab.jobs.script(Fate.FAILS)
    engine.start(entry(suite=suites(2))).finish()
    engine.site.hfr("wait", code=1)
    assert engine.site.json("retry", "--verdict", "fail", "--yes") == {"runs": [1]}
    assert "Verdict: Pass" in engine.site.hfr("wait").stdout
    assert [attempt["verdict"] for attempt in engine.site.json("show", 1)["attempts"]] == ["Fail", "Pass"]


def test_pauses_and_priorities_decide_what_starts(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(3)))
    for command in (["pause"], ["pause", 1], ["prio", 1, 3]):
        engine.site.hfr(*command)
    engine.start().pass_ticks(3)
    assert "`hfr resume` ends that" in engine.site.hfr("show", 2).stdout
    assert not engine.lab.jobs.dispatched
    engine.site.hfr("resume")
    engine.finish()
    assert [job.inputs["suite_gen_params"] for job in engine.lab.jobs] == ["#2", "#0", "#1"]


def test_a_run_that_was_put_first_is_shown_as_such(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    engine.site.hfr("prio", "--first", 2)
    assert [" first " in line for line in engine.site.hfr("runs").stdout.splitlines()[1:3]] == [False, True]
    assert "Priority: first" in engine.site.hfr("show", 2).stdout


def test_a_paused_run_is_passed_over(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    engine.site.hfr("pause", 1)
    engine.start().reaches("finished", 2)
    assert engine.run(1).state == "queued"
    engine.alert("1 run paused")


def test_status_and_show_say_who_has_a_machine_and_why_a_run_waits(make_engine):
    engine = make_engine()
    engine.lab.machines[0].reserve("alice\x1b[2J")
    engine.start(entry(suite=suites(2)))
    wait_until(lambda: engine.testbed().holder)
    assert r"somebody else: alice\x1b[2J" in engine.site.hfr("status").stdout
    assert engine.site.json("show", 2)["waiting_for"] == "a free machine (1 reserved), behind 1 queued run"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["cancel", "--yes"], "say which runs"),
        (["cancel", "0000000001", "--yes"], "there is no run"),
        (["show", "csit-vpp-perf-report-coverage-2606-2n-icx"], "2 runs are named"),
        (["pause", "--node", "2n-icz"], "the nodes are 2n-icx"),
        (["retry", "--gate", "smoke"], "there is no gate 'smoke'"),
        (["runs", "--input", "suite=*"], "no run has an input 'suite'; the inputs are branch, dut"),
        (["retry", 1], "none of the chosen runs is finished"),
        (["testbed", "hold", "x", "--reason", "r", "--for", "4"], "such as 45s"),
    ],
)
def test_a_bad_request_exits_2_and_changes_nothing(make_engine, command, cause):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    before = engine.runs()
    assert cause in engine.site.hfr(*command, code=2).stderr
    assert engine.runs() == before


def test_the_commands_that_only_read_load_no_library_for_files_or_github(make_engine):
    engine = make_engine()
    engine.submit(entry())
    engine.site.variables["PYTHONPROFILEIMPORTTIME"] = "1"
    for command in (["status"], ["runs"], ["show", 1], ["campaigns"]):
        loaded = {line.rpartition("|")[2].strip() for line in engine.site.hfr(*command).stderr.splitlines()}
        assert loaded & {"redis", "pydantic", "yaml", "requests", "celery", "asyncssh"} == {"redis"}, command


def test_a_named_run_that_a_command_passes_over_is_told_of(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    operating.cancel(engine.context, [1])
    assert "Run 2 is left alone: it is not finished" in engine.site.hfr("retry", 1, 2).stderr
    assert engine.run(1).state == "queued"


def test_a_plan_for_a_lab_without_testbeds_is_refused_with_the_folders_fault(make_engine):
    engine = make_engine()
    folder = engine.site.folder / "topologies"
    for spoil, cause in (
        (lambda: shutil.rmtree(folder), "dir_testbeds cannot be read"),
        (folder.mkdir, "each needs a .yaml file in topologies"),
        (lambda: (folder / "tb.yaml").write_text("node: 2n-icx\nhots: a"), "tb.yaml:2: unknown key 'hots'"),
    ):
        spoil()
        with pytest.raises(InputError, match=cause):
            engine.submit(entry())
