import json
import re
import shutil

import pytest
import redis

from hfr_celery.errors import InputError
from hfr_celery.service.monitor import exporting
from hfr_celery.simulator import Fate
from tests.sites import entry, suites
from tests.waiting import wait_until


def test_the_exports_tell_what_happened(make_engine):
    engine = make_engine().start(entry())
    engine.finish()
    job, name, [row], [record] = engine.job(), engine.run().name, engine.site.rows(), engine.site.records()
    assert re.fullmatch(r"0:00:\d\d", row.pop("Duration"))
    assert row.pop("Run URL").endswith(f"/{job.id}")
    assert list(row.items()) == [
        *[("DUT", "vpp"), ("Node", "2n-icx"), ("Job type", "coverage"), ("Testbed", job.testbed), ("Run", name)],
        *[("HFR ID", job.hfr_id), ("HFR status", "finished"), ("HFR conclusion", "success")],
        *[("Run status", "completed"), ("Run conclusion", "success")],
        ("Log", f"https://logs.example.org/{name}/{job.id}"),
    ]
    port = engine.lab.machines[0].port
    assert engine.site.rows("testbeds.csv") == [
        {"Name": job.testbed, "Status": "available", "Run": "", "Run ID": "", "Host": "127.0.0.1", "Port": str(port)}
    ]
    assert record["conf"] == {"workflow": "perf", "inputs": dict(job.inputs), "name": name, "ref": "master"}
    assert record["tb"]["tg"] == {"host": "127.0.0.1", "port": port}
    assert [event["to"] for event in record["history"] if event["from"] != event["to"]] == [
        *("queued", "started", "running", "finished")
    ]


def test_a_cell_that_looks_like_a_formula_stays_text(make_engine):
    engine = make_engine()
    engine.lab.machines[0].reserve("=cmd()")
    run = entry()
    run["inputs"]["job_type"] = "@SUM(A1)"
    engine.start(run)
    wait_until(
        lambda: (engine.site.folder / "oper/testbeds.csv").exists() and engine.site.rows("testbeds.csv")[0]["Run"]
    )
    assert (engine.site.rows("testbeds.csv")[0]["Run"], engine.site.rows()[0]["Job type"]) == ("'=cmd()", "'@SUM(A1)")


def test_a_full_disk_keeps_the_last_good_export_and_scheduling_goes_on(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}).start(entry(suite=suites(2)))
    first, draft = engine.landed(), engine.site.folder / "oper" / ".data.csv.draft"
    wait_until((engine.site.folder / "oper" / "data.csv").exists)
    with engine.store.control.exclusive("export", wait=10):
        draft.mkdir()
        good = engine.site.rows()
    assert engine.alert("data.csv cannot be written").needs_person
    engine.lab.jobs.fate = Fate.PASSES
    first.finish("success")
    engine.reaches("finished", 2)
    engine.pass_ticks(2)
    assert (engine.site.rows(), engine.store.campaigns.current()[0].finished_at) == (good, None)
    draft.rmdir()
    engine.finish()
    assert [row["HFR status"] for row in engine.site.rows()] == ["finished"] * 2


def test_the_next_campaign_moves_the_old_exports_aside_and_frees_the_old_records(make_engine, redis_url):
    engine = make_engine().start(entry(suite="#old"))
    engine.finish()
    engine.submit(entry(suite="#new"))
    assert [run.number for run in engine.finish()] == [2]
    [aside] = (engine.site.folder / "oper").glob("data.*.json")
    assert json.loads(aside.read_text())[0]["conf"]["inputs"]["suite_gen_params"] == "#old"
    wait_until(lambda: redis.Redis.from_url(redis_url).keys("hfr:run:*") == [b"hfr:run:2"])


@pytest.mark.parametrize("is_emptied", [False, True])
def test_one_plans_results_never_stand_in_for_anothers(make_engine, redis_url, is_emptied):
    engine = make_engine(keep_old_oper_data=True).start(entry(suite="#a"))
    engine.finish()
    if is_emptied:
        with engine.store.control.exclusive("export", wait=10):
            shutil.rmtree(engine.site.folder / ".hfr" / "backups")
        redis.Redis.from_url(redis_url).flushall()
        engine.store.check_format()
    assert engine.submit(entry(suite="#a"), entry(suite="#b")).kept == 0
    assert [run.number for run in engine.finish()] == [2, 3]
    assert engine.site.completed_suites() == ["#a", "#a", "#b"]


def test_an_empty_redis_is_refilled_from_the_export_and_runs_under_way_are_followed_on(make_engine, redis_url):
    engine = make_engine(keep_old_oper_data=True, require_results=False)
    engine.lab.jobs.script(Fate.FAILS, Fate.HELD)
    held = engine.start(entry(suite=suites(3))).landed(1)
    wait_until(lambda: [r["data"]["hfr_status"] for r in engine.site.records()] == ["finished", "running", "queued"])
    with engine.store.control.exclusive("export", wait=10):
        first_row = engine.site.rows()[0]
        shutil.rmtree(engine.site.folder / ".hfr" / "backups")
        redis.Redis.from_url(redis_url).flushall()
    engine.store.check_format()
    assert engine.submit(entry(suite=suites(3))).kept == 2
    held.finish("success")
    assert [run.verdict for run in engine.finish()] == ["Fail", "Pass", "Pass"]
    assert (engine.site.completed_suites(), engine.site.rows()[0]) == (suites(3), first_row)


@pytest.mark.parametrize(
    ("name", "build", "kept", "other_values"),
    [(None, "rc1", 1, []), (None, "rc2", 0, []), ("other", "rc1", 0, []), ("lost", "rc2", 0, [("build=rc1",)])],
)
def test_a_lost_campaigns_result_stands_only_for_its_own_build(make_engine, redis_url, name, build, kept, other_values):
    def submit(campaign, value):
        named = {"campaign": campaign} if campaign else {}
        experiments = [{"name": "flash", "descriptor": {"TestCases": ["flash"]}}]
        return engine.submit(entry(), experiments=experiments, descriptor={"Parameters": {"build": value}}, **named)

    engine = make_engine(keep_old_oper_data=True)
    engine.site.testcase("flash", {"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "@[Params.build]"}})
    submit("lost", "rc1")
    engine.site.hfr("pause", 1)
    engine.start().reaches("finished", 2)
    engine.stop()
    assert exporting.export(engine.context)
    shutil.rmtree(engine.site.folder / ".hfr" / "backups")
    redis.Redis.from_url(redis_url).flushall()
    engine.store.check_format()
    assert submit(name, build).kept == kept
    taken = [run for run in engine.runs() if run.state == "finished"]
    assert [(run.has_result, run.other_values) for run in taken] == [(True, v) for v in [()] * kept + other_values]


def test_an_export_of_csits_tool_refills_too(make_engine):
    engine = make_engine(keep_old_oper_data=True)
    conf = {"workflow": "perf", "name": "old", "ref": "master", "inputs": entry()["inputs"] | {"hfr_run_id": "1"}}
    github = {"id": 5, "status": "completed", "conclusion": "failure", "actor": {}}
    data = {"gha_data": github, "hfr_id": "0123456789", "hfr_status": "finished", "hfr_duration": "26:00:01"}
    (engine.site.folder / "oper").mkdir()
    (engine.site.folder / "oper/data.json").write_text(json.dumps([{"node": "2n-icx", "conf": conf, "data": data}]))
    assert [run.verdict for run in engine.start(entry()).finish()] == ["Fail"]
    assert (engine.site.rows()[0]["Duration"], engine.lab.jobs.dispatched) == ("26:00:01", [])


def test_a_damaged_export_is_not_taken_for_an_empty_one(make_engine):
    engine = make_engine(keep_old_oper_data=True)
    (engine.site.folder / "oper").mkdir()
    (engine.site.folder / "oper/data.json").write_text("[{")
    with pytest.raises(InputError, match="cannot read this export"):
        engine.submit(entry())
    assert engine.runs() == []


def test_an_export_that_is_not_there_is_not_passed_over_in_silence(make_engine):
    site = make_engine(keep_old_oper_data=True).site
    site.plan(entry())
    csits = site.write("hfr_oper/data.json", [])
    assert "set `oper_data: hfr_oper/data.json`" in site.hfr("submit", code=2).stderr
    csits.unlink()
    assert "finds no export at oper/data.json" in site.hfr("submit").stderr
