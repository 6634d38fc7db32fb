import http.server
import threading
from itertools import pairwise

import psutil
import pytest
import redis

from hfr_celery.service.commands import operating
from hfr_celery.service.queries.details import details
from hfr_celery.simulator import Fate
from hfr_celery.store.sheets import Sheets
from tests.result_files import junit
from tests.sites import entry, suites
from tests.waiting import wait_until


def shell(command, **more):
    return {"Task": "Run.CliExecute", "Config": {"CWD": "@{TempFolder}", "Parameters": command, **more}}


def experiment(node="2n-icx", params=None, **descriptor):
    return {"name": "smoke", "node": node, "descriptor": {"TestCases": ["case"], **descriptor}, "params": params or {}}


def log_of(engine, number=1):
    attempts = details(engine.context, engine.run(number)).attempts
    return "\n".join(line for attempt in attempts for stage in attempt.stages for line in stage.log)


def sleeper(engine):
    """The process that the step `echo pid=$$; exec sleep 600` became."""
    return psutil.Process(int(wait_until(lambda: log_of(engine).partition("pid=")[2].split())[0]))


@pytest.fixture
def report_server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{self.path} failed=3".encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_experiments_and_jobs_never_overlap_on_one_machine(make_engine):
    engine = make_engine()
    engine.site.testcase("case", shell("echo on @{Testbed} at @{TestbedHost}; sleep 0.3"))
    engine.start(entry(repeat=2), experiments=[experiment(params={"repeat": 2})]).reaches("running", 2)
    other = engine.lab.jobs.start_other("2n-icx")
    assert [run.conclusion for run in engine.finish()] == ["success"] * 4
    wait_until(lambda: other.conclusion)
    uses = engine.lab.machines[0].uses
    assert sum(use.holder.startswith("hfr-run") for use in uses) == 2
    assert all(earlier.end <= later.start for earlier, later in pairwise(uses))
    assert not any(job.evicted for job in engine.lab.jobs)
    assert "on lf_2n_icx_testbed001 at 127.0.0.1" in log_of(engine, 2)


def test_an_after_step_reads_a_report_and_turns_a_pass_into_a_fail(make_engine, report_server):
    after = [
        {"Task": "Run.RestApi", "Config": {"Host": "127.0.0.1", "Port": report_server, "Endpoint": "/@{RunId}"}},
        {"Task": "Run.PublishFromPreviousTaskLog", "Config": {"Pattern": ".*failed=[1-9]", "VerdictOnMatch": "Fail"}},
    ]
    engine = make_engine().start(entry(after=after))
    [run] = engine.finish()
    assert (run.deciding_attempt.github.conclusion, run.verdict, engine.site.records()[0]["verdict"]) == (
        "success",
        "Fail",
        "Fail",
    )
    assert f"/{engine.job().id} failed=3" in log_of(engine)


def test_what_before_publishes_reaches_the_inputs_and_the_after_steps(make_engine):
    before = [{"Task": "Run.Publish", "Config": {"DeployedSliceId": "slice-7", "cell": "A"}}, shell("echo kept > note")]
    after = [shell("echo @{SliceId} $(cat note)")]
    engine = make_engine().start(entry(note="@{SliceId} @[cell] @{ExecutionId}", before=before, after=after))
    engine.finish()
    assert engine.job().inputs["note"] == f"slice-7 A {engine.job().hfr_id}"
    assert engine.site.records()[0]["conf"]["inputs"]["note"] == engine.job().inputs["note"]
    assert "slice-7 kept" in log_of(engine)
    assert not list((engine.site.folder / ".hfr" / "temp").iterdir())


def test_a_run_whose_before_steps_abort_finishes_without_a_dispatch(make_engine):
    before = [{"Task": "Run.Evaluate", "Config": {"Key": "x", "Expression": "1 / 0"}}]
    engine = make_engine().start(entry(before=before), entry(suite=suites(1)))
    assert [run.verdict for run in engine.finish()] == ["Error", "Pass"]
    assert len(engine.lab.jobs.dispatched) == 1


@pytest.mark.parametrize("how", ["cancel", "time limit"])
def test_a_stopped_experiment_ends_its_processes_runs_its_cleanup_and_releases(make_engine, how):
    engine = make_engine()
    engine.site.testcase("case", shell("echo pid=$$; exec sleep 600"), shell("echo cleaned up", NoStop=True))
    process = sleeper(engine.start(experiments=[experiment(ReservationTime=0.04 if how == "time limit" else 0)]))
    if how == "cancel":
        operating.cancel(engine.context, [1])
    [run] = engine.finish()
    assert (run.conclusion, run.verdict, run.nr_of_runs) == ("cancelled", "Cancel", 1)
    assert not process.is_running()
    assert not engine.lab.machines[0].reserved
    assert "cleaned up" in log_of(engine)


def test_a_cleanup_outlasts_any_number_of_cancels_and_can_be_stopped(make_engine):
    engine = make_engine().start(entry(after=[shell("echo pid=$$; exec sleep 600", NoStop=True)]))
    process = sleeper(engine)
    for _ in range(2):
        assert operating.cancel(engine.context, [1]) == [1]
    engine.pass_ticks(3)
    assert process.is_running()
    assert operating.stop_cleanup(engine.context, [1]) == [1]
    assert engine.finish()[0].verdict == "Cancel"


def test_after_steps_run_for_a_cancelled_attempt_too_and_only_the_last_counts(make_engine):
    engine = make_engine()
    engine.lab.jobs.script(Fate.CANCELLED)
    [run] = engine.start(entry(after=[shell("echo tidied @{ExecutionId}")])).finish()
    assert run.verdict == "Pass"
    assert all(f"tidied {job.hfr_id}" in log_of(engine) for job in engine.lab.jobs)


def test_an_experiment_without_a_node_keeps_its_gathered_files(make_engine):
    engine = make_engine()
    compress = {
        "Task": "Run.CompressFiles",
        "Config": {"Files": ["@{TempFolder}/a"], "Output": "@{TempFolder}/out.zip"},
    }
    engine.site.testcase("case", shell("touch a"), compress)
    engine.start(experiments=[experiment(node=None)]).finish()
    [file] = engine.site.json("show", 1)["attempts"][0]["stages"][0]["files"]
    assert (engine.site.folder / file).stat().st_size > 0
    assert not engine.lab.machines[0].uses


def test_secrets_reach_the_workflow_and_the_steps_but_not_redis_exports_or_logs(make_engine, redis_url):
    engine = make_engine()
    engine.lab.github.workflows["perf.yml"].inputs["api_token"] = engine.lab.github.workflows["perf.yml"].inputs["note"]
    before = [{"Task": "Run.Publish", "Config": {"session_token": "s3ss1on"}}, shell("echo @[Params.password]")]
    run = entry(note="@[Params.password] @[session_token]", before=before)
    run["inputs"]["api_token"] = "wr1tten-0ut"
    engine.start(run, descriptor={"Parameters": {"password": "hunter2"}}).finish()
    assert (engine.job().inputs["note"], engine.job().inputs["api_token"]) == ("hunter2 s3ss1on", "wr1tten-0ut")
    with redis.Redis.from_url(redis_url) as client:
        client.config_set("rdbcompression", "no")
        stored = b"".join(client.dump(key) or b"" for key in client.scan_iter())
    files = [*(engine.site.folder / "oper").iterdir(), *(engine.site.folder / ".hfr" / "runs").rglob("*.log")]
    content = stored + b"".join(file.read_bytes() for file in files)
    assert engine.job().hfr_id.encode() in stored
    for secret in ("hunter2", "s3ss1on", "wr1tten-0ut", engine.lab.github.token, engine.lab.machines[0].password):
        assert secret.encode() not in content


def test_a_secret_that_an_experiment_has_fetched_is_not_in_its_tests(make_engine, tmp_path):
    engine = make_engine()
    (tmp_path / "given.xml").write_bytes(junit({"login": "failed"}, "hunter22 is refused"))
    fetch = {"Path": str(tmp_path / "given.xml"), "Pattern": r".*(hunter\d+)", "Keys": [[1, "token"]]}
    engine.site.testcase("case", {"Task": "Run.PublishFromFile", "Config": fetch}, shell(f"cp {tmp_path}/given.xml ."))
    [run] = engine.start(experiments=[experiment() | {"results": {"file": "*.xml"}}]).finish()
    sheet = Sheets(engine.context.environment.state_dir).read(run.attempts[0].hfr_id)
    assert sheet.failed == {"login": "*** is refused"}
