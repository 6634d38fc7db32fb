"""`hfr run` from start to finish, with its own Redis, workers and beat."""

import os
import pty
import signal
import subprocess

import pytest

from hfr_celery.errors import HfrError
from hfr_celery.local.redis_programs import find_program
from hfr_celery.simulator import Fate
from tests.sites import BIN, entry, is_alive, suites
from tests.waiting import wait_until

SHARED = [("2n-icx",), ("2n-emr", "3n-emr")]


def files_holding(folder, *secrets):
    written = (path for name in (".hfr", "oper") for path in (folder / name).rglob("*") if path.is_file())
    return [path for path in (*written, *folder.glob("*.log")) if any(s.encode() in path.read_bytes() for s in secrets)]


def test_a_plan_runs_to_its_end_and_its_state_outlives_the_processes(make_site):
    site = make_site(SHARED, {"password": "the-ssh-password"}, logging_level="DEBUG", require_results=False)
    site.lab.jobs.fate = lambda inputs: Fate.FAILS if inputs["suite_gen_params"] == "#bad" else Fate.PASSES
    site.plan(entry(suite=suites(2)), entry("2n-emr", "#bad"), entry("3n-emr", "#good"))
    run = site.start("run")
    wait_until(lambda: run.child("beat"))
    family = run.family()
    assert run.wait() == 1
    assert not any(map(is_alive, family))
    assert site.completed_suites() == ["#0", "#1", "#bad", "#good"]
    assert {(row["HFR ID"], row["Testbed"], row["Run conclusion"]) for row in site.rows()} == {
        (job.hfr_id, job.testbed, job.conclusion) for job in site.lab.jobs
    }
    assert "queued -> started" in run.output
    assert "Verdict: Fail (3 Pass, 1 Fail)" in run.output
    assert files_holding(site.folder, site.lab.github.token, "the-ssh-password") == []

    assert site.json("status")["finished"]
    assert [run["inputs"]["suite_gen_params"] for run in site.json("runs", "--verdict", "Fail")] == ["#bad"]
    site.hfr("wait", code=1)


@pytest.mark.parametrize("stopper", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_github_alone_and_is_resumed(make_site, stopper):
    site = make_site()
    site.lab.jobs.script(Fate.HELD)
    site.plan(entry(suite=suites(2)))
    run = site.start("run")
    wait_until(lambda: "running" in site.states())
    assert "another `hfr run`" in site.hfr("run", code=3).stderr
    family = run.family()
    run.process.send_signal(stopper)
    assert run.wait() == 128 + stopper
    assert not any(map(is_alive, family))
    assert "start `hfr run` or `hfr serve` to resume" in site.hfr("status").stdout

    (job,) = site.lab.jobs
    assert not job.cancel_requests
    job.finish("success")
    assert "Resuming the campaign" in site.hfr("run").stdout
    assert site.completed_suites() == ["#0", "#1"]


@pytest.mark.parametrize("command", ["sleep 600", "trap '' TERM; sleep 600"], ids=["quick to stop", "slow to stop"])
def test_a_stopped_run_releases_its_experiments_machine(make_site, command):
    site = make_site()
    begun = site.folder / "begun"
    site.testcase("slow", {"Task": "Run.CliExecute", "Config": {"Parameters": f"touch {begun}; {command}", "CWD": "."}})
    site.plan(experiments=[{"name": "slow", "node": "2n-icx", "descriptor": {"TestCases": ["slow"]}}])
    run = site.start("run")
    wait_until(begun.exists)
    run.process.terminate()
    run.wait()
    assert not site.lab.machines[0].reserved
    assert [run["state"] for run in site.json("runs")] == ["queued"]


def test_another_plan_is_refused_until_new_cancels_the_campaign(make_site):
    site = make_site()
    site.lab.jobs.script(Fate.HELD)
    site.plan(entry(suite=suites(3)))
    run = site.start("run")
    wait_until(lambda: "running" in site.states())
    run.stop()
    site.plan(entry(suite="#other"))
    refusal = site.hfr("run", code=2).stderr
    assert "`hfr submit`" in refusal
    assert "`hfr run --new`" in refusal
    assert "nothing was changed" in site.hfr("run", "--new", answer="n\n", code=2).stderr
    site.hfr("run", "--new", "--yes")
    assert [job.conclusion for job in site.lab.jobs] == ["cancelled", "success"]
    assert len(site.rows()) == 1
    assert len(list((site.folder / "oper").glob("data.*.csv"))) == 1


def test_a_hold_made_while_hfr_is_stopped_keeps_a_campaign_off_the_machine(make_site):
    site = make_site([("2n-icx",), ("2n-icx",)])
    first, second = site.lab.machines
    name = first.testbeds["2n-icx"]
    assert "is held" in site.hfr("testbed", "hold", name, "--reason", "new NIC").stdout
    site.plan(entry(suite=suites(2)))
    site.hfr("run")
    assert [job.machine for job in site.lab.jobs] == [second, second]
    assert "new NIC" in site.hfr("testbed", "list").stdout
    site.hfr("testbed", "release", name)
    assert not first.reserved


def test_a_bad_plan_starts_nothing(make_site):
    site = make_site()
    site.plan(entry(prio=0), entry("2n-ixc"))
    faults = site.hfr("run", code=2).stderr
    assert "run_conf.yaml:11: 'prio'" in faults
    assert "2n-ixc" in faults
    assert not (site.folder / ".hfr").exists()
    assert not site.lab.github.dispatches


def test_without_a_redis_program_it_says_how_to_get_one(monkeypatch, tmp_path):

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    with pytest.raises(HfrError, match="apt-get install redis-server"):
        find_program()


def test_the_starter_files_run_on_a_terminal_in_a_long_path_with_spaces(make_site):
    site = make_site([])
    folder = site.folder.joinpath(*["my lab's résumé, 100% done?"] * 8)
    site.hfr("init", folder)
    site.hfr("init", folder, code=2)
    screen, terminal = pty.openpty()
    variables = {name: value for name, value in site.variables.items() if not name.startswith("GITHUB_")}
    with subprocess.Popen([BIN / "hfr", "run"], cwd=folder, env=variables | {"TERM": "xterm"}, stdout=terminal) as run:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as output:
            while b"Exports:" not in shown:
                shown += output.read(4096)
            assert run.wait() == 0
    assert b"0 of 1 run finished" in shown
    assert b"Finished 1 run" in shown
