import pytest

from tests.sites import entry, suites
from tests.waiting import wait_until

TESTBED = "lf_2n_icx_testbed001"


def uses(api, lane):
    timeline = api.read("/api/timeline")
    lanes = timeline["lanes"] if timeline else []
    return [stretch["use"] for stretch in lanes[lane]["stretches"] if stretch["use"] != "unwatched"] if lanes else []


def test_with_no_campaign_everything_is_empty(api):
    assert api.read("/api/status")["campaign"] is None
    assert api.read("/api/runs")["runs"] == []
    assert wait_until(lambda: api.read("/api/timeline"))["lanes"] == []
    assert api.read("/api/forecast")["finish_at"] is None
    assert "no campaign" in api.get("/api/reports/html").json()["detail"]


def test_the_timeline_shows_each_machines_past_and_forecast(engine, api):
    engine.lab.machines[0].reserve("alice")
    engine.start(entry("2n-emr", suites(2), estimate=60))
    engine.landed()
    wait_until(lambda: uses(api, 1) == ["others"] and uses(api, 0)[-2:] == ["forecast"] * 2 and "ours" in uses(api, 0))
    forecast, timeline = api.read("/api/forecast"), api.read("/api/timeline", past=60, ahead=60)
    assert forecast["bottleneck"] == "2n-emr"
    assert forecast["finish_at"] == pytest.approx(engine.run().current.started_at + 2 * 3600)
    assert timeline["lanes"][0]["testbeds"] == ["lf_2n_emr_testbed003", "lf_3n_emr_testbed003"]
    assert timeline["lanes"][0]["stretches"][-1]["end"] == timeline["end"] == timeline["now"] + 60
    assert {testbed["name"]: testbed["holder"] for testbed in api.read("/api/testbeds")}[TESTBED] == "alice"


def test_a_hold_reserves_the_machine_until_it_is_ended(engine, api):
    engine.start().testbed()
    path, machine = f"/api/testbeds/{TESTBED}/hold", engine.lab.machines[0]
    assert api.change(path, reason=" ").status_code == 422
    assert api.change("/api/testbeds/nonesuch/hold", reason="cabling").status_code == 404
    assert api.change(path, reason="cabling", seconds=3600).json()["reason"] == "cabling"
    wait_until(lambda: machine.reserved)
    assert api.change(path, "DELETE").status_code == 204
    wait_until(lambda: not machine.reserved)
    assert api.change(path, "DELETE").status_code == 409


def test_a_paused_node_starts_nothing_until_it_is_resumed(engine, api):
    engine.submit(entry(), entry("2n-emr"))
    assert api.change("/api/pause", nodes=["2n-icx"]).status_code == 204
    engine.start().reaches("running", 2)
    assert engine.run(1).state == "queued"
    assert api.change("/api/resume").status_code == 204
    engine.reaches("running", 1)


def test_an_unreachable_machine_comes_with_a_next_step(engine):
    engine.lab.machines[0].go_down()
    alert = engine.start().alert("takes SSH logins")
    assert alert.needs_person
    assert f"`hfr testbed hold {TESTBED} --reason TEXT`" in alert.text
