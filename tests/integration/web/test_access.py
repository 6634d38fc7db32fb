import re

import yaml

from tests.e2e.service.clients import get
from tests.integration.web.serving import TOKEN, WITH_TOKEN
from tests.sites import entry, free_ports
from tests.waiting import wait_until

EXPORTS = [f"/api/exports/{file}" for file in ("data.json", "data.csv", "testbeds.csv")]
REPORTS = [f"/api/reports/{kind}" for kind in ("markdown", "html", "junit", "csv")]
READINGS = [
    *(f"/api/{path}" for path in ("status", "forecast", "timeline", "testbeds", "runs", "runs/1")),
    *(*EXPORTS, *REPORTS, "/metrics", "/openapi.json"),
]


def test_every_change_needs_the_token(engine, api):
    engine.submit(entry())
    paths = api.read("/openapi.json")["paths"]
    changes = [(method, re.sub("{.*}", "1", path)) for path in paths for method in paths[path] if method != "get"]
    assert ("post", "/api/runs/1/cancel") in changes
    for method, path in changes:
        for value in (None, "Bearer", f"Bearer {TOKEN}x", "Bearer é", f"Basic {TOKEN}"):
            assert api.request(method, path, headers={"Authorization": value}).status_code == 401, (path, value)
    assert api.post("/api/runs/1/cancel", params={"token": TOKEN}).status_code == 401
    assert engine.run().state == "queued"


def test_another_site_changes_nothing_even_with_the_token(engine, api):
    engine.submit(entry())
    other = {"Origin": "http://example.org"}
    for headers in (other, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}):
        assert api.post("/api/runs/1/cancel", headers=WITH_TOKEN | headers).status_code == 403
    assert api.options("/api/runs/1/cancel", headers=other).status_code == 403
    assert "Access-Control-Allow-Origin" not in api.get("/api/runs", headers=other).headers
    assert engine.run().state == "queued"
    assert api.post("/api/runs/1/cancel", headers=WITH_TOKEN | {"Origin": api.url}).status_code == 200


def test_a_name_that_was_pointed_at_loopback_reads_nothing_without_the_token(api):
    for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org:8080", "[broken"):
        assert api.get("/api/status", headers={"Host": host}).status_code == 401, host
    for host in ("localhost:8080", "127.0.0.1", "[::1]:8080"):
        assert api.get("/api/status", headers={"Host": host}).status_code == 200, host
    assert api.get("/api/status", headers=WITH_TOKEN | {"Host": "example.org"}).status_code == 200


def test_a_proxy_that_writes_loopback_as_the_host_reads_nothing_without_the_token(api, monkeypatch):
    for name in ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP"):
        assert api.get("/api/status", headers={name: "a"}).status_code == 401, name
        assert api.get("/api/status", headers=WITH_TOKEN | {name: "a"}).status_code == 200, name
    monkeypatch.setattr("http.client.HTTPConnection._http_vsn_str", "HTTP/1.0")
    assert [api.get(path).status_code for path in ("/api/status", "/")] == [401, 200]


def test_bound_to_another_address_reading_needs_the_token_too(engine):
    engine.submit(entry())
    (port,) = free_ports(1)
    engine.site.variables |= {"HFR_BOARD_HOST": "0.0.0.0", "HFR_BOARD_PORT": str(port), "HFR_API_TOKEN": TOKEN}
    engine.site.start("role", "board")
    wait_until(lambda: get(port, "/"))
    assert {get(port, path).status_code for path in READINGS} == {401}
    assert {get(port, path, headers=WITH_TOKEN).status_code for path in READINGS} == {200}
    assert "has not worked yet" in get(port, "/healthz").text


def test_no_answer_holds_a_secret(engine, api):
    engine.site.testcase("case", {"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "=@[Params.token]"}})
    descriptor = {"TestCases": ["case"], "Parameters": {"token": "plan-secret"}}
    engine.start(entry(prio=9), experiments=[{"name": "smoke", "node": "2n-emr", "descriptor": descriptor}])
    wait_until(lambda: sorted(run.state for run in engine.runs()) == ["finished", "running"])
    topology = yaml.safe_load((engine.site.folder / "topologies" / "lf_2n_icx_testbed001.yaml").read_text())
    secrets = [TOKEN, engine.lab.github.token, topology["nodes"]["TG"]["password"], "plan-secret"]
    assert "=***" in api.get("/api/runs/1").text + api.get("/api/runs/2").text
    for path in [*READINGS, "/api/runs/2"]:
        answer = api.get(path, headers=WITH_TOKEN)
        assert answer.status_code == 200
        assert [secret for secret in secrets if secret in answer.text] == [], path
