"""The stack as it is set up for a real lab, with the lab in containers that HFR's own file knows nothing of."""

import json
from contextlib import closing

import asyncssh
import pytest
import yaml

from tests.sites import entry, plan, suites
from tests.stack.containers import ROOT, Stack, copy_checkout, eventually

ROLES = ("beat", "control", "export", "steps", "board", "flower")
LAB = "pip install --quiet /source && exec python -m hfr_celery.demo /config --address outside --port 9000"
SSHD = """
ssh-keygen -A && mkdir -p /run/sshd && useradd --create-home --password '*' tester && cp /keys/key.pub /etc/ssh/allowed
exec /usr/sbin/sshd -D -e -o PasswordAuthentication=no -o AuthorizedKeysFile=/etc/ssh/allowed
"""
# A proxy that prints what it is asked for, and stands for every server behind it.
PROXY = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.path, self.rfile.read(int(self.headers["Content-Length"])), flush=True)
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer(("", 3128), Handler).serve_forever()
"""


def write_surroundings(stack, base_image):
    outside = {
        "image": f"{stack.project}-outside",
        "user": "0",
        "init": True,
        "hostname": "outside",
        "command": ["sh", "-c", LAB],
        "environment": {"GITHUB_PAT_FILE": "/run/secrets/github_token"},
        "secrets": ["github_token"],
        "volumes": ["./site/config:/config", "./today:/source:ro"],
    }
    services = {role: {"healthcheck": {"interval": "10s"}} for role in ROLES} | {
        "outside": outside,
        "testbed": {"image": base_image, "command": ["sh", "-c", SSHD], "volumes": ["./keys:/keys:ro"]},
        "proxy": {"image": base_image, "command": ["python", "-c", PROXY]},
    }
    (stack.folder / "docker-compose.override.yml").write_text(yaml.safe_dump({"services": services}))


def add_settings(stack, **settings):
    with (stack.folder / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in settings.items())


@pytest.fixture(scope="module")
def key():
    return asyncssh.generate_private_key("ssh-ed25519")


@pytest.fixture(scope="module")
def stack(tmp_path_factory, images, released, key):
    """Of the released commit, where the clone has it."""
    with closing(Stack(tmp_path_factory.mktemp("clone"), released or ROOT, images, "outside")) as stack:
        stack.run("docker/setup")
        (stack.folder / "site" / "github_token").write_text("a-token")
        (stack.folder / "keys").mkdir()
        key.write_public_key(stack.folder / "keys" / "key.pub")
        add_settings(stack, GITHUB_URL="http://outside:9000", GITHUB_REPO="acme/lab")
        (stack.folder / "today").mkdir()
        copy_checkout(ROOT, stack.folder / "today")
        write_surroundings(stack, images["HFR_PYTHON_IMAGE"])
        # The release builds one image for each role, all alike. The lab starts from it too, which saves a build.
        stack.compose("build", "control")
        for name in ("outside", *(ROLES if released else ())):
            stack.run("docker", "tag", f"{stack.project}-{'control' if released else 'app'}", f"{stack.project}-{name}")
        stack.compose("up", "--detach", "outside")
        eventually(lambda: list(stack.folder.glob("site/config/topologies/*testbed003.yaml")))
        stack.compose("up", "--no-build", "--detach", "--wait")
        yield stack
        stack.exec("outside", "chmod", "-R", "a+rwX", "/config", check=False)  # or the folder cannot be removed


def test_a_campaign_of_the_released_commit_is_finished_after_the_upgrade(stack, released):
    if not released:
        pytest.skip("this clone does not have the released commit")
    after = [{"Task": "Run.Message", "Config": {"Message": "@[Params.password]"}}]
    stack.begin("old", entry(suite=suites(8), after=after), descriptor={"Parameters": {"password": "hush"}})
    assert stack.exec("redis", "redis-cli", "get", "hfr:format").stdout == "1\n"

    copy_checkout(ROOT, stack.folder)
    stack.compose("up", "--build", "--detach", "--wait")

    assert stack.count("queued")
    stack.assert_each_ran_once(stack.finish())
    assert {run["verdict"] for run in stack.runs()} == {"Pass"}


def test_settings_in_dot_env_and_ssh_keys_reach_the_workers(stack, key):
    (stack.folder / "site" / "ssh").mkdir(exist_ok=True)
    stack.run(
        "docker",
        "run",
        "--rm",
        "--interactive",
        "--volume",
        f"{stack.folder}/site/ssh:/ssh",
        stack.variables["HFR_PYTHON_IMAGE"],
        "sh",
        "-c",
        "cat > /ssh/id_ed25519",
        input=key.export_private_key().decode(),
    )
    add_settings(
        stack,
        HFR_NOTIFY="json://chat.invalid/hook",
        HTTP_PROXY="http://proxy:3128",
        NO_PROXY="outside",
        REQUESTS_CA_BUNDLE="/config/ca.pem",
    )
    stack.put(
        "topologies/lf_2n_real_testbed9.yaml", {"nodes": {"TG": {"host": "testbed", "port": 22, "username": "tester"}}}
    )
    steps = [
        {
            "Task": "Run.CliSsh",
            "Config": {"Host": "testbed", "Username": "tester", "Command": "ls /tmp/reservation_dir"},
        },
        {"Task": "Run.CliExecute", "Config": {"CWD": ".", "Parameters": "echo ca=$REQUESTS_CA_BUNDLE"}},
    ]
    sequence = [step | {"Order": order} for order, step in enumerate(steps)]
    stack.put("testcases/real.yml", {"Version": 2, "Name": "real", "Sequence": sequence})
    stack.put(
        "real.yaml", plan(experiments=[{"name": "real", "node": "2n-real", "descriptor": {"TestCases": ["real"]}}])
    )
    stack.compose("up", "--detach", "--no-build")

    stack.hfr("submit", "real.yaml")
    stack.finish()

    shown = stack.hfr("show", "real", "--json")
    assert "hfr-run-" in json.dumps(json.loads(shown)["attempts"][-1]["stages"])
    assert "ca=/config/ca.pem" in shown
    eventually(lambda: "http://chat.invalid/hook" in stack.compose("logs", "proxy").stdout)
