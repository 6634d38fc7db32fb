import shutil

from tests.integration.campaigns.test_steps_in_campaigns import experiment, shell


def test_a_failure_deep_in_a_long_log_is_shown_and_the_whole_log_can_be_had(engine, api):
    failing = shell(r"printf '\033[31mthe cable is loose\033[0m\n'; exit 3") | {"Label": "link"}
    engine.site.testcase("case", {"Task": "Flow.Sequence", "Children": [failing, shell("seq 300")]})
    engine.start(experiments=[experiment(node=None)]).finish()

    [attempt] = api.read("/api/runs/1")["attempts"]
    [stage] = attempt["stages"]
    assert "loose" not in "".join(stage["log"])
    [failure] = stage["failures"]
    assert (failure["label"], failure["log"][0]) == ("Task_1.link", "[CLI]the cable is loose")
    assert "| [CLI]the cable is loose" in engine.site.hfr("show", 1).stdout

    path = f"/api/runs/1/logs/{attempt['hfr_id']}"
    whole = api.get(f"{path}/experiment").text
    assert whole.index("[CLI]the cable is loose\n") < whole.index("[CLI]300\n")
    assert whole in engine.site.hfr("show", 1, "--log").stdout
    assert api.get(f"{path}/after").status_code == api.get("/api/runs/1/logs/x/experiment").status_code == 404
    shutil.rmtree(engine.site.folder / ".hfr" / "runs")
    assert "HFR_STATE_DIR" in api.get(f"{path}/experiment").json()["detail"]
