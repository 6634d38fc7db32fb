"""What a real Flower shows."""

import base64
import json
import re
from pathlib import Path

import psutil
import pytest
import redis
from click import ClickException
from flower.urls import handlers
from tornado.web import URLSpec

from tests.e2e.service.clients import APP, Flower, call, get, one_run, result, start_stock
from tests.sites import entry, free_ports, suites
from tests.waiting import wait_until

REFUSED = [
    ("hfr.enqueue_run", {"kwargs": one_run(dut="nonesuch")}, "nonesuch"),
    ("hfr.enqueue_run", {"kwargs": one_run(node="2n-icz")}, "2n-icz"),
    ("hfr.enqueue_run", {"kwargs": one_run(branch=26.10)}, "'branch' needs quotes"),
    ("hfr.enqueue_run", {"kwargs": one_run() | {"prio": 10}}, "'prio'"),
    ("hfr.enqueue_run", {"kwargs": one_run() | {"repaet": 2}}, "the nearest known one is 'repeat'"),
    ("hfr.enqueue_run", {"kwargs": one_run() | {"task": 1}}, "unknown key 'task'"),
    ("hfr.enqueue_run", {"kwargs": {"workflow": "perf"}}, "'inputs' is missing"),
    ("hfr.enqueue_run", {"args": ["perf"]}, "use --kwargs"),
    ("hfr.enqueue_plan", {"kwargs": {"path": "absent.yaml"}}, "absent.yaml"),
    ("hfr.cancel_run", {"kwargs": {"run": 7}}, "there is no run '7'"),
]


def test_the_flower_of_hfr_serve_shows_transitions_and_no_polling_and_only_for_the_password(site, client):
    board_port, port = free_ports(2)
    serving = site.start("serve", "--port", board_port, "--flower", "--flower-port", port)
    wait_until(lambda: "Flower:" in serving.output, 60)
    flower = Flower(port, (site.folder / ".hfr" / "flower_password").read_text().strip())
    wait_until(lambda: len(flower.live_workers()) == 2, 60)

    client.send_task("hfr.enqueue_run", kwargs=one_run() | {"name": "smoke"})

    def transitions():
        results = (task["result"] or "" for task in flower.tasks().values())
        return sorted(re.findall(r"run 1 \(smoke, \d{10}\): (\w+ -> \w+)", "\n".join(results)))

    wait_until(lambda: transitions() == ["queued -> started", "running -> finished", "started -> running"])
    assert {task["name"] for task in flower.tasks().values()} == {"hfr.enqueue_run", "hfr.transition"}
    for path in ("/", "/tasks", "/api/tasks"):
        assert get(port, path).status_code == 401
        assert Flower(port, "wrong").get(path).status_code == 401


def test_a_flower_that_is_started_beside_hfr_run_gets_its_transitions(site):
    (port,) = free_ports(1)
    site.variables |= {"FLOWER_PORT": str(port), "HFR_FLOWER_PASSWORD": "petal"}
    site.plan(entry(suite=suites(100)))
    site.start("run")
    site.start("role", "flower")
    flower = Flower(port, "petal")
    wait_until(flower.live_workers, 60)
    wait_until(lambda: any("queued -> started" in (task["result"] or "") for task in flower.tasks().values()))


def test_a_refusal_adds_nothing_and_shows_in_celery_result_and_flower_and_hfr_status(site, client):
    (port,) = free_ports(1)
    site.variables |= {"FLOWER_PORT": str(port), "HFR_FLOWER_PASSWORD": "petal"}
    site.start("role", "flower")
    start_stock(site, "worker")
    flower = Flower(port, "petal")
    wait_until(flower.live_workers, 60)
    mistyped = ("hfr.enqueue_rn", {}, "the nearest known one is 'hfr.enqueue_run'")

    sent = [(client.send_task(name, **arguments), name, reason) for name, arguments, reason in [*REFUSED, mistyped]]

    def shows(request, name, reason):
        task = flower.tasks().get(request.id, {})
        return (task.get("name"), task.get("state")) == (name, "FAILURE") and "is refused" in task["exception"]

    wait_until(lambda: all(shows(*each) for each in sent))
    alerts = [alert["text"] for alert in site.json("status")["alerts"]]
    for request, _, reason in sent:
        with pytest.raises(ClickException, match=re.escape(reason)):
            client.AsyncResult(request.id).get(30)
        assert any(request.id in alert and reason in alert for alert in alerts)
    for request, name, reason in (sent[0], sent[-1]):
        printed = result(site, request.id)
        assert printed.returncode == 1
        assert printed.stderr.startswith(f"Error: {name} is refused: ")
        assert reason in result(site, request.id, "--traceback").stdout
    assert site.read(lambda store: store.runs.tally().total) == 0
    assert not site.lab.github.dispatches


@pytest.mark.parametrize("password", ["one,two", "pétale"])
def test_a_password_that_flower_cannot_check_is_refused(site, password):
    site.variables["HFR_FLOWER_PASSWORD"] = password

    assert "ASCII, without a comma" in site.hfr("role", "flower", code=2).stderr


@pytest.mark.parametrize("app", [APP, ("--config", "celeryconfig")])
def test_the_stock_command_listens_on_loopback_and_asks_for_the_password(site, app):
    (port,) = free_ports(1)
    site.variables |= {"HFR_FLOWER_PASSWORD": "petal", "PYTHONPATH": str(Path(__file__).parents[3])}
    running = site.start(*app, "flower", f"--port={port}", program="celery")

    wait_until(lambda: get(port, "/healthcheck"), 60)

    listening = [c.laddr for c in psutil.Process(running.process.pid).net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", port)]
    routes = [route.regex.pattern if isinstance(route, URLSpec) else route[0] for route in handlers]
    paths = [re.sub(r"\(.*\)", "a", route).rstrip("?$") for route in routes if route.startswith("/")]
    answers = {path: get(port, path) for path in paths}
    assert {path for path, answer in answers.items() if answer.ok} == {"/healthcheck", "/logout"}
    for path in ("/api/tasks", "/metrics"):
        assert (answers[path].status_code, Flower(port, "petal").get(path).status_code) == (401, 200)


def test_a_secret_in_a_request_is_kept_from_redis_and_from_flower(site, client, redis_url):
    (port,) = free_ports(1)
    site.variables |= {"FLOWER_PORT": str(port), "HFR_FLOWER_PASSWORD": "petal"}
    called = call(site, "hfr.enqueue_run", **one_run(note="postgres://ann:hunter2@db"))
    with redis.Redis.from_url(redis_url) as raw:
        message = raw.lindex("celery", 0)
    assert b"hunter2" not in message + base64.b64decode(json.loads(message)["body"])
    site.start("role", "flower")
    site.start("role", "export")
    flower = Flower(port, "petal")
    wait_until(flower.live_workers, 60)

    sent = client.send_task("hfr.enqueue_run", kwargs=one_run(note="postgres://ann:hunter3@db"))

    assert (client.AsyncResult(called).get(30)["added"], sent.get(30)["added"]) == (1, 1)
    assert "ann:***@db" in wait_until(lambda: flower.tasks().get(sent.id, {}).get("kwargs"))
    assert "hunter" not in json.dumps(flower.tasks())
