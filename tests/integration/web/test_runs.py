from hfr_celery.service.commands import operating
from tests.sites import entry, suites
from tests.waiting import wait_until


def numbers(api, **query):
    return [run["number"] for run in api.read("/api/runs", **query)["runs"]]


def test_pages_cover_every_run_once(engine, api):
    engine.submit(entry(suite=suites(250)))
    pages = [api.read("/api/runs", offset=offset) for offset in (0, 100, 200, 300)]
    assert [run["number"] for page in pages for run in page["runs"]] == list(range(1, 251))
    assert {page["total"] for page in pages} == {250}
    assert numbers(api, offset=7, limit=2) == [8, 9]


def test_filters_combine(engine, api):
    engine.submit(entry(suite=["#ip4", "#ip6"]), entry("2n-emr", "#ip4"), entry("3n-emr", "#Crypto"))
    api.change("/api/runs/2/cancel")
    assert numbers(api, node=["2n-emr", "3n-emr"]) == [3, 4]
    assert numbers(api, state="queued", node="2n-icx") == [1]
    assert numbers(api, verdict=["Fail", "Cancel"]) == [2]
    assert numbers(api, name="*-?n-emr") == [3, 4]
    assert numbers(api, q="EMR ip4") == [3]
    assert numbers(api, q="crypto") == [4]
    assert api.read("/api/runs", q="ip4", limit=1)["total"] == 2


def test_a_bad_request_is_refused_with_its_cause(engine, api):
    engine.submit(entry())
    causes = {"limit=1001": "limit", "offset=-1": "offset", "state=done": "state", "nod=x": "nod", "node=x": "2n-icx"}
    for query, cause in causes.items():
        answer = api.get(f"/api/runs?{query}")
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), query
    assert api.get("/api/runs/2").status_code == 404
    assert api.change("/api/runs/1/priority", prio=10).status_code == 422
    assert api.change("/api/runs/1/cancel", re_run=True).status_code == 422
    assert api.change("/api/runs/1/retry").status_code == 409
    assert (engine.run().state, engine.run().prio) == ("queued", 5)


def test_changes_to_a_run_show_in_the_list(engine, api):
    engine.submit(entry())
    for path, body, key, value in [
        ("priority", {"prio": 2}, "prio", 2),
        ("pause", {}, "paused", True),
        ("resume", {}, "paused", False),
        ("cancel", {}, "verdict", "Cancel"),
        ("retry", {}, "state", "queued"),
    ]:
        assert api.change(f"/api/runs/1/{path}", **body).json()["run"][key] == value
        assert api.read("/api/runs")["runs"][0][key] == value


def test_a_retry_can_name_testbeds_only_where_hfr_picks_them(engine, api):
    engine.submit(entry())
    api.change("/api/runs/1/cancel")
    refusal = api.change("/api/runs/1/retry", avoid=["any"])
    assert (refusal.status_code < 400, "picks its own testbed" in refusal.text, engine.run().state) == (
        False,
        True,
        "finished",
    )


def test_the_list_catches_up_with_submissions_and_with_more_changes_than_the_feed_holds(engine, api):
    engine.submit(entry())
    assert numbers(api) == [1]
    engine.submit(entry(suite=suites(2100)))
    assert api.read("/api/runs")["total"] == 2101
    operating.set_prio(engine.context, range(1, 2102), 1)
    assert api.read("/api/runs")["runs"][0]["prio"] == 1


def test_a_run_is_found_by_any_of_its_ids_and_says_why_it_waits(engine, api):
    engine.start(entry("2n-emr", suites(3)))
    engine.landed().finish("failure")
    engine.reaches("finished")
    job = engine.landed(1)
    wait_until(lambda: engine.run(2).state == "running")
    assert numbers(api, order="activity") == [2, 1, 3]
    found = [api.read(f"/api/runs/{reference}") for reference in (2, job.hfr_id, job.id)]
    assert [details["run"]["number"] for details in found] == [2, 2, 2]
    assert found[0]["attempts"][0]["testbed"] == job.testbed
    assert found[0]["history"][-1]["target"] == "running"
    assert "machine" in api.read("/api/runs/3")["waiting_for"]


def test_a_new_campaign_replaces_the_old_one(engine, api):
    engine.start(entry())
    engine.landed().finish("success")
    engine.finish()
    assert numbers(api) == [1]
    assert wait_until(lambda: api.read("/api/forecast"))["nodes"] == []
    engine.submit(entry("2n-emr"))
    assert numbers(api) == [2]
    assert [node["node"] for node in wait_until(lambda: api.read("/api/forecast"))["nodes"]] == ["2n-emr"]
