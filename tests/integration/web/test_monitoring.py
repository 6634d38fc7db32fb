import re

from prometheus_client.parser import text_string_to_metric_families

from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store
from tests.integration.web.serving import serving
from tests.sites import entry, suites
from tests.waiting import wait_until


def test_metrics_count_runs_and_testbeds(engine, api):
    engine.start(entry("2n-emr", suites(3))).reaches("running")
    families = text_string_to_metric_families(api.get("/metrics").text)
    values = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert all(name.startswith("hfr_") for name, *_ in values)
    assert values["hfr_runs", "2n-emr", "queued"] == 2
    assert values["hfr_runs", "2n-emr", "running"] == 1
    assert values["hfr_testbed_status", "3n-emr", "lf_3n_emr_testbed003", "reserved"] == 1


def test_health_follows_the_ticks(engine, api):
    assert api.get("/healthz").status_code == 503
    engine.start()
    wait_until(lambda: api.get("/healthz").status_code == 200)


def test_without_redis_the_page_loads_and_answers_say_why(engine, tmp_path):
    store = Store(f"unix://:redis-password@{tmp_path}/none.sock")
    with serving(ServiceContext(engine.context.environment, store)) as api:
        assert api.get("/").status_code == 200
        for answer in map(api.get, ("/healthz", "/metrics", "/api/runs")):
            assert answer.status_code == 503
            assert "Redis cannot be used" in answer.text
            assert "redis-password" not in answer.text


def test_the_description_is_whole_and_matches_the_answers(engine, api):
    engine.submit(entry())
    answer = api.get("/openapi.json")
    paths, schemas = answer.json()["paths"], answer.json()["components"]["schemas"]
    assert {"/api/runs", "/api/runs/{run}/cancel", "/api/testbeds", "/metrics", "/healthz"} <= paths.keys()
    assert set(re.findall(r"#/components/schemas/([^\"]+)", answer.text)) <= schemas.keys()
    for path in ("/api/runs", "/api/status"):
        reference = paths[path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]["$ref"]
        assert schemas[reference.rpartition("/")[2]]["properties"].keys() == api.read(path).keys()
