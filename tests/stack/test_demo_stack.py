"""The demo profile: the manual's own commands, and then the faults of several hosts. The tests share one stack."""

import json
from contextlib import closing, contextmanager

import pytest

from tests.e2e.service.clients import Flower, get
from tests.sites import entry, suites
from tests.stack.containers import ROOT, Stack, eventually

PASSWORDS = ("HFR_REDIS_PASSWORD", "HFR_API_TOKEN", "HFR_FLOWER_PASSWORD")
ARCHIVED = "import sqlite3; print(*sqlite3.connect('/state/campaigns.db').execute('SELECT name FROM campaigns'))"
SMOKE = {"name": "smoke", "node": "2n-emr", "descriptor": {"TestCases": ["smoke"]}}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, images):
    with closing(Stack(tmp_path_factory.mktemp("clone"), ROOT, images)) as stack:
        assert f"127.0.0.1:{stack.board_port}" in stack.run("docker/demo").stdout
        yield stack


def submit(stack, name, count, **more):
    stack.begin(name, entry(suite=suites(count), note=name), **more)


def is_healthy(stack, role, asking):
    return stack.exec(asking, "hfr", "health", role, check=False).returncode == 0


@contextmanager
def cut_off(stack, containers):
    """Like a pulled cable: nobody is told, and the connections stay open."""
    network = f"{stack.project}_default"
    aliases = {}
    for container in containers:
        [details] = json.loads(stack.run("docker", "inspect", container).stdout)
        aliases[container] = details["Config"]["Labels"]["com.docker.compose.service"]
        stack.run("docker", "network", "disconnect", network, container)
    try:
        yield
    finally:
        for container, alias in aliases.items():
            stack.run("docker", "network", "connect", "--alias", alias, network, container)


def test_the_demo_runs_from_celery_call_to_its_exports(stack):
    flower = Flower(stack.flower_port, stack.setting("HFR_FLOWER_PASSWORD"))
    eventually(lambda: len(flower.live_workers()) == 3)
    task_id = stack.exec("control", "celery", "call", "hfr.enqueue_plan").stdout.strip()
    assert "added" in stack.exec("control", "celery", "result", task_id).stdout

    rows = stack.finish()

    stack.assert_each_ran_once(rows)
    token = {"Authorization": f"Bearer {stack.setting('HFR_API_TOKEN')}"}
    assert all(row["HFR ID"] in get(stack.board_port, "/api/runs", headers=token).text for row in rows)
    assert [get(stack.board_port, path).status_code for path in ("/api/runs", "/healthz")] == [401, 200]
    assert get(stack.flower_port, "/api/tasks").status_code == 401
    assert {"hfr.enqueue_plan", "hfr.transition"} <= {task["name"] for task in flower.tasks().values()}
    logs, for_steps = stack.logs(), stack.exec("steps", "env").stdout
    assert not [name for name in PASSWORDS if stack.setting(name) in logs]
    assert not [name for name in PASSWORDS[1:] if stack.setting(name) in for_steps]
    assert "Traceback" not in logs


def test_the_stack_goes_down_and_up_in_mid_campaign(stack):
    submit(stack, "restart", 4, experiments=[SMOKE])

    stack.compose("down")
    stack.compose("up", "--detach", "--wait")

    stack.assert_each_ran_once(stack.finish())
    assert "restart-" in stack.exec("board", "python", "-c", ARCHIVED).stdout
    assert "restart-" in stack.hfr("campaigns", service="steps")


def test_every_role_comes_back_by_itself_after_it_was_cut_off(stack):
    submit(stack, "cut", 6, experiments=[SMOKE])
    others = [stack.containers(role)[0] for role in ("export", "steps", "board", "flower")]

    with cut_off(stack, others):
        eventually(lambda: not is_healthy(stack, "export", "control") and not is_healthy(stack, "steps", "control"))
    for role, asking in (("control", "beat"), ("beat", "control")):
        eventually(lambda role=role, asking=asking: is_healthy(stack, role, asking))
        with cut_off(stack, stack.containers(role)):
            eventually(lambda role=role, asking=asking: not is_healthy(stack, role, asking))

    for role in ("beat", "control", "export", "steps"):
        eventually(lambda role=role: is_healthy(stack, role, "export"))
    eventually(lambda: get(stack.board_port, "/healthz"))
    stack.assert_each_ran_once(stack.finish())


def test_several_workers_outlast_kills_a_partition_and_a_restart_of_redis(stack):
    def watching():
        """The control worker that took over last."""
        said = {each: stack.run("docker", "logs", "--timestamps", each).stderr for each in stack.containers("control")}
        lines = ((line, each) for each, log in said.items() for line in log.splitlines() if "now watches" in line)
        return max(lines)[1]

    def goes_on():
        finished = stack.count("finished")
        eventually(lambda: stack.count("finished") > finished or stack.count("queued") <= 1)

    stack.compose("up", "--detach", "--no-build", "--scale", "control=2", "--scale", "steps=2")
    submit(stack, "faults", 14, experiments=[SMOKE | {"params": {"repeat": 3}}])

    with cut_off(stack, [first := watching(), stack.containers("steps")[0]]):
        eventually(lambda: watching() != first)
        goes_on()
    killed = [watching(), stack.containers("steps")[1], *stack.containers("beat")]
    stack.run("docker", "kill", *killed)
    stack.run("docker", "start", *killed)
    goes_on()
    stack.compose("kill", "redis")
    stack.compose("up", "--detach", "--wait", "redis")

    stack.assert_each_ran_once(stack.finish())
