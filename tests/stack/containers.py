"""A clone of HFR, and its compose stack on a real Docker engine."""

import csv
import io
import json
import os
import re
import secrets
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import yaml

from tests.sites import BIN, entry, free_ports, plan

ROOT = Path(__file__).parents[2]
PATIENCE = 240  # seconds for anything; nothing here is about speed
_PAUSED_NODE = "3n-emr"
_PARTS = (
    *("docker", "hfr_celery", "workers", "docker-compose.yml", ".dockerignore"),
    *("pyproject.toml", "constraints.txt", "README.md", "LICENSE"),
)
_LIST_RUNS = """
import json, pathlib, requests
token, runs = pathlib.Path("/run/secrets/github_token").read_text(), []
url = "http://%s:9000/repos/acme/lab/actions/runs?per_page=100"
while url:
    reply = requests.get(url, headers={"Authorization": f"Bearer {token}"})
    runs += reply.json()["workflow_runs"]
    url = reply.links.get("next", {}).get("url")
print(json.dumps(runs))
"""


def run(*command, check=True, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False, **options)
    assert done.returncode == 0 or not check, f"{command}: {done.stdout}{done.stderr}"
    return done


def eventually(condition):
    """Like `wait_until`, for conditions that cost a process each."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {PATIENCE} s"
        time.sleep(0.5)
    return value


def copy_checkout(source, target):
    """Over whatever is there, as `git pull` would."""
    for part in _PARTS:
        if (source / part).is_dir():
            shutil.rmtree(target / part, ignore_errors=True)
            shutil.copytree(source / part, target / part, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source / part, target)


class Stack:
    """Under a project name and on ports of its own, so that it touches no other."""

    def __init__(self, folder, source, images, lab="lab"):
        self.folder, self.project, self._lab = folder, f"hfr-test-{secrets.token_hex(4)}", lab
        self.board_port, self.flower_port = free_ports(2)
        copy_checkout(source, folder)
        self.variables = {
            **{name: value for name, value in os.environ.items() if name.startswith(("DOCKER_", "HOME", "XDG_"))},
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "COMPOSE_PROGRESS": "quiet",
            "COMPOSE_PROJECT_NAME": self.project,
            "HFR_BOARD_PORT": str(self.board_port),
            "FLOWER_PORT": str(self.flower_port),
            **images,
        }

    def run(self, *command, **options):
        return run(*command, cwd=self.folder, env=self.variables, **options)

    def compose(self, *arguments, **options):
        return self.run(BIN / "docker-compose", *arguments, **options)

    def exec(self, service, *command, **options):
        return self.compose("exec", "-T", service, *command, **{"input": ""} | options)

    def hfr(self, *arguments, service="export"):
        return self.exec(service, "hfr", *arguments).stdout

    def containers(self, service):
        return self.compose("ps", "--all", "--quiet", service).stdout.split()

    def setting(self, name):
        return re.search(rf"^{name}=(.*)$", (self.folder / ".env").read_text(), re.MULTILINE)[1]

    def put(self, name, data):
        """A YAML file in the folder of HFR's files."""
        self.exec(self._lab, "sh", "-c", 'cat > "$0"', f"/config/{name}", input=yaml.safe_dump(data))

    def begin(self, name, *entries, **more):
        """Returns once a run has started. One more waits on a paused node, so the campaign lasts until `finish`."""
        self.put(f"{name}.yaml", plan(*entries, entry(_PAUSED_NODE), **more))
        self.hfr("pause", "--node", _PAUSED_NODE)
        self.hfr("submit", f"{name}.yaml")
        eventually(lambda: any(each["state"] != "queued" for each in self.runs()))

    def runs(self, service="export"):
        return json.loads(self.hfr("runs", "--json", service=service))

    def count(self, state, service="export"):
        return sum(each["state"] == state for each in self.runs(service))

    def finish(self):
        """Returns the rows of the exported CSV file, fetched as the manual says."""
        self.hfr("resume")
        self.exec("export", "timeout", str(PATIENCE), "hfr", "wait")
        self.compose("cp", "export:/exports/oper", ".")
        return list(csv.DictReader(io.StringIO((self.folder / "oper" / "data.csv").read_text())))

    def assert_each_ran_once(self, rows):
        """By GitHub's own list, in which any other attempt at a run must have been cancelled."""
        listed = json.loads(self.exec(self._lab, "python", "-c", _LIST_RUNS % self._lab).stdout)
        completed = " ".join(each["display_title"] for each in listed if each["conclusion"] != "cancelled")
        records = json.loads((self.folder / "oper" / "data.json").read_text())
        done = Counter(
            record["number"]
            for record in records
            for hfr_id in {event["hfr_id"] for event in record["history"]} - {""}
            for _ in range(completed.count(hfr_id))
        )
        assert done == {record["number"]: 1 for record in records if record["conf"]["workflow"]}
        assert [row["HFR conclusion"] for row in rows] == ["success"] * len(records)

    def logs(self):
        return self.compose("logs", "--no-color", "--timestamps", check=False).stdout

    def close(self):
        print(*self.logs().splitlines()[-600:], sep="\n")  # pytest shows it if the stack did not come up
        self.compose("down", "--volumes", "--remove-orphans", "--timeout", "0", check=False)
        made = self.run("docker", "images", "--format", "{{.Repository}}", f"{self.project}-*").stdout.split()
        self.run("docker", "rmi", "--no-prune", *made, check=False)
