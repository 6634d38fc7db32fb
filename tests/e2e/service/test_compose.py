"""The compose stack, as far as it can be shown without a Docker engine."""

import csv
import re
import stat
from contextlib import closing

import psutil
import pytest
import yaml

from hfr_celery.queues import Role
from tests.e2e.service.clients import Flower, get
from tests.e2e.service.stack import ROOT, Checkout, LocalStack
from tests.sites import entry, plan
from tests.waiting import wait_until

PASSWORDS = ("HFR_REDIS_PASSWORD", "HFR_API_TOKEN", "HFR_FLOWER_PASSWORD")


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def passwords_of(checkout):
    return dict(re.findall(rf"^({'|'.join(PASSWORDS)})=(.*)$", (checkout.folder / ".env").read_text(), re.MULTILINE))


def test_the_stack_has_every_role_and_publishes_only_the_board_and_flower_on_loopback(checkout):
    services = checkout.set_up()["services"]

    assert services.keys() == {"redis", *Role}
    published = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", [])}
    assert published == {"board": "127.0.0.1", "flower": "127.0.0.1"}
    assert not any("container_name" in service for service in services.values())  # it would forbid --scale


@pytest.mark.parametrize("name", PASSWORDS)
def test_the_file_is_refused_without_a_password(checkout, name):
    checkout.set_up()
    settings = checkout.folder / ".env"
    settings.write_text(settings.read_text().replace(passwords_of(checkout)[name], ""))

    refused = checkout.config()

    assert refused.returncode != 0
    assert name in refused.stderr


def test_setup_keeps_its_secrets_from_other_users_and_never_replaces_them(checkout):
    checkout.set_up()
    passwords = passwords_of(checkout)

    assert checkout.run("docker/setup", "demo").returncode == 2
    assert passwords_of(checkout) == passwords
    assert len(set(passwords.values())) == len(PASSWORDS)
    modes = [stat.S_IMODE((checkout.folder / name).stat().st_mode) for name in (".env", "site", "site/github_token")]
    assert modes == [0o600, 0o700, 0o644]


def test_redis_refuses_a_password_that_would_break_its_url(checkout):
    model = checkout.set_up()
    model["services"]["redis"]["environment"]["REDISCLI_AUTH"] = "a/b"

    refused = LocalStack(model, checkout.folder).exec("redis", *model["services"]["redis"]["command"])

    assert refused.returncode == 2
    assert "HFR_REDIS_PASSWORD" in refused.stderr


def test_a_role_does_not_start_without_a_shared_redis(checkout):
    refused = checkout.run(ROOT / "workers" / "start", "control")

    assert refused.returncode == 2
    assert "HFR_REDIS_URL" in refused.stderr


def test_the_demo_stack_runs_a_plan_with_a_scaled_worker_and_stops_cleanly(checkout):
    with closing(LocalStack(checkout.set_up("demo"), checkout.folder)) as stack:
        passwords = passwords_of(checkout)
        stack.up("redis", "lab")
        wait_until(lambda: stack.is_healthy("redis") and stack.is_healthy("lab"), 60)
        assert not stack.is_healthy("control")
        stack.up(*Role, "control")
        flower = Flower(stack.ports["5555"], passwords["HFR_FLOWER_PASSWORD"])
        wait_until(lambda: len(flower.live_workers()) == 4, 90)

        # The demo's own plan takes half a minute. This has one run for each kind of work in it.
        experiment = {"name": "smoke", "node": "2n-icx", "descriptor": {"TestCases": ["smoke"]}}
        short = plan(entry("2n-emr"), experiments=[experiment])
        (stack.volume("demo-config") / "short.yaml").write_text(yaml.safe_dump(short))
        sent = stack.exec("control", "celery", "call", "hfr.enqueue_plan", "--kwargs", '{"path": "short.yaml"}')
        assert sent.returncode == 0, sent.stderr
        for role in Role:
            wait_until(lambda role=role: stack.is_healthy(role), 60)
        assert stack.exec("control", "hfr", "wait").returncode == 0

        with (stack.volume("exports") / "oper" / "data.csv").open() as file:
            assert [row["HFR conclusion"] for row in csv.DictReader(file)] == ["success"] * 2
        token = {"Authorization": f"Bearer {passwords['HFR_API_TOKEN']}"}
        assert get(stack.ports["8080"], "/api/runs", headers=token).ok
        assert "NOAUTH" in stack.exec("flower", "redis-cli", "-p", "6379", "ping").stdout

        workers = flower.get("/api/workers?refresh=true").text
        assert "result_backend" in workers
        shown = [workers, flower.get("/api/tasks").text, flower.get("/broker").text]
        shown += [" ".join(psutil.Process(running.process.pid).cmdline()) for running in stack.running]
        shown += [running.output for running in stack.running]
        for secret in (*passwords.values(), (checkout.folder / "site" / "demo_token").read_text()):
            assert not [text for text in shown if secret in text]

        for group in (stack.running[2:], stack.running[:2]):  # those that depend on the others go first
            for running in group:
                running.process.terminate()
            for running in group:
                assert running.wait() in (0, -15), running.output
                assert "Traceback" not in running.output
