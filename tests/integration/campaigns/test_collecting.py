import gzip
import http.server
import threading

import pytest

from hfr_celery.core.model.collection import Counts
from hfr_celery.queues import Task
from hfr_celery.service.commands import operating
from hfr_celery.simulator import Fate
from hfr_celery.store.sheets import Sheets
from tests.result_files import by_robot, junit
from tests.sites import BIN, entry
from tests.waiting import wait_until

ARTIFACT = {"artifact": "junit-*"}
MIXED = junit({"a": "passed", "b": "failed", "c": "skipped"})
SUITE = "*** Test Cases ***\nGood\n    No Operation\nBad\n    Fail    no link\n"


@pytest.fixture
def log_server():
    """`answers` are a status and a body for each request, and the last is repeated."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.path, self.headers["Authorization"]))
            status, body = server.answers.pop(0) if len(server.answers) > 1 else server.answers[0]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def collection_of(run):
    return run.attempts[-1].collection


def sheet_of(engine, run):
    return Sheets(engine.context.environment.state_dir).read(run.attempts[-1].hfr_id)


def test_artifacts_are_read_while_the_machine_goes_on_and_the_campaign_waits(make_engine):
    engine = make_engine()
    engine.lab.jobs.artifacts = lambda job: {"junit-1": {"a.xml": MIXED}, "logs": {"b.xml": MIXED}}
    engine.deliveries = lambda task: [] if task is Task.COLLECT else [0]
    engine.start(entry(repeat=2, results=ARTIFACT)).reaches("finished", 2)
    engine.pass_ticks(2)
    assert engine.store.runs.active() == [1, 2]
    engine.deliveries = lambda task: [0, 0]
    engine.finish()
    counts = {"total": 3, "passed": 1, "failed": 1, "skipped": 1}
    assert [record["tests"] for record in engine.site.records()] == [counts] * 2
    assert not engine.lab.github.storage.tokens_seen


def test_a_late_report_is_waited_for_through_a_servers_errors(make_engine, log_server, tmp_path):
    report = gzip.compress((by_robot(tmp_path, {"ip4": SUITE}) / "report.html").read_bytes())
    log_server.answers = [(404, b""), (503, b""), (200, report[:500]), (200, report)]
    engine = make_engine(run_log_url=log_server.url, settle_time=30)
    (run,) = engine.start(entry(results={"url": "@{LogUrl}/report.html.gz"})).finish()
    assert sheet_of(engine, run).failed == {"Perf.Ip4.Bad": "no link"}
    assert set(log_server.asked) == {(f"/{run.name}/{engine.job().id}/report.html.gz", None)}


def test_tests_that_cannot_be_had_are_given_up_and_repeat_nothing(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD})
    engine.start(entry(repeat=2, results=ARTIFACT))
    for index, content in enumerate((MIXED, MIXED[:-9])):
        job = engine.landed(index)
        job.upload("junit-1", {"a.xml": content}).expired = index == 0
        job.finish("success")
    expired, damaged = map(collection_of, engine.finish())
    assert (expired.state, expired.problem) == ("given_up", "junit-1: the artifact has expired")
    assert (damaged.state, damaged.problem[:36]) == ("given_up", "junit-1/a.xml: it is not well-formed")
    assert [(record["tests"], record["verdict"]) for record in engine.site.records()] == [(None, "Pass")] * 2


def test_the_operator_can_end_the_wait(make_engine):
    engine = make_engine().start(entry(results=ARTIFACT | {"wait": 60}))
    wait_until(lambda: (run := engine.run()).attempts and collection_of(run) and collection_of(run).problem)
    assert operating.cancel(engine.context, [1]) == [1]
    assert collection_of(engine.finish()[0]).state == "given_up"
    engine.job().upload("junit-1", {"a.xml": MIXED})
    assert operating.collect_again(engine.context, [1]) == [1]
    assert engine.finish()[0].test_counts == Counts(3, 1, 1, 1)
    assert len(engine.lab.jobs.dispatched) == 1


def test_a_run_that_left_no_tests_is_repeated_and_one_that_left_some_never(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD})
    engine.start(entry(estimate=600, results=ARTIFACT | {"wait": 0})).landed(0).finish("success")
    engine.landed(1).upload("junit-1", {"a.xml": MIXED})
    engine.job(1).finish("failure")
    (run,) = engine.finish()
    assert [attempt.has_result for attempt in run.attempts] == [False, True]
    assert run.attempts[0].collection.summary == "it left no test results: it has no artifact named junit-*"


def test_a_machine_on_which_a_test_always_fails_is_held_and_its_results_stand(make_engine):
    engine = make_engine([("2n-icx",), ("2n-icx",)], {"fate": Fate.HELD}, auto_hold_minutes=60)
    engine.start(entry(repeat=20, results=ARTIFACT))
    bad = engine.reaches("running").current
    for number in range(1, 20):  # each machine in turn, until there is a hold
        # Both are in use before one is released, or the job on its way would take that one again.
        wait_until(lambda: sum(run.state == "running" for run in engine.runs()) == 2 or engine.store.orders.holds())
        if holds := engine.store.orders.holds():
            break
        attempt = engine.run(number).current
        (job,) = [job for job in engine.lab.jobs.dispatched if job.id == attempt.github.id]
        job.upload("junit-1", {"a.xml": junit({"rate": "failed" if attempt.machine == bad.machine else "passed"})})
        job.finish("success")
        wait_until(lambda number=number: engine.run(number).test_counts)
    assert list(holds) == [bad.machine]
    assert all(len(run.attempts) <= 1 for run in engine.runs())


def test_steps_name_their_files_and_robot_needs_no_setting(make_engine, tmp_path):
    engine = make_engine()
    (tmp_path / "lab.robot").write_text(SUITE)
    (tmp_path / "given.xml").write_bytes(junit({"login": "failed"}, "hunter22 is refused"))
    robot = {"Executable": str(BIN / "robot"), "Paths": str(tmp_path / "lab.robot"), "CWD": "@{TempFolder}"}
    engine.site.testcase(
        "robot", {"Task": "Flow.Sequence", "Children": [{"Task": "Run.RobotFramework", "Config": robot}]}
    )
    copy = {
        "Task": "Run.CliExecute",
        "Config": {"CWD": "@{TempFolder}", "Parameters": f"cp {tmp_path}/given.xml a.xml"},
    }
    workflow, experiment = engine.start(
        entry(after=[copy], results={"file": "*.xml"}, descriptor={"Parameters": {"password": "hunter22"}}),
        experiments=[{"name": "smoke", "descriptor": {"TestCases": ["robot"]}}],
    ).finish()
    assert sheet_of(engine, workflow).failed == {"login": "*** is refused"}
    assert experiment.test_counts == Counts(2, 1, 1, 0)
    wait_until(lambda: not list(engine.context.environment.state_dir.glob("runs/*/inbox")))
