"""Every starter workflow, checked by actionlint and run by act on this host, against a real OpenSSH server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import hfr_celery
from hfr_celery.config.workflow_file import WorkflowFile
from tests.sites import BIN, free_ports, outside_variables

STARTERS = sorted((Path(hfr_celery.__file__).parent / "starter" / "workflow").glob("*.yml"))
RESERVING = [path for path in STARTERS if "mkdir /tmp/reservation_dir" in path.read_text()]
PATH = f"{os.environ['PATH']}:{BIN}"


def program(name):
    return shutil.which(name, path=PATH) or pytest.skip(f"there is no {name}; scripts/get-workflow-tools installs it")


def each_of(paths):
    assert paths
    return pytest.mark.parametrize("starter", paths, ids=[path.name for path in paths])


class Runner:
    """A self-hosted runner with a key for one testbed. On it, waiting ends whatever reservation is there."""

    def __init__(self, folder, sshd):
        self.folder, self.reservation = folder, folder / "reservation_dir"
        self.address = f"ssh://{sshd.username}@{sshd.host}:{sshd.port}"
        options = f"-F none -i {sshd.key_file} -o UserKnownHostsFile={folder}/known -o StrictHostKeyChecking=accept-new"
        self._provide("ssh", f'exec {shutil.which("ssh")} {options} "$@"')
        self._provide("sleep", f"echo waited; rm -rf {self.reservation}")

    def run(self, starter, address=None, options=()):
        text = starter.read_text().replace("ssh://tester@127.0.0.1:22", address or self.address)
        (self.folder / starter.name).write_text(text.replace("/tmp/reservation_dir", str(self.reservation)))
        declared = WorkflowFile.parse(text.encode(), starter.name).inputs
        inputs = {name: each.get("options", [f"a-{name}"])[0] for name, each in declared.items()}
        (self.folder / "event.json").write_text(json.dumps({"inputs": inputs}))
        command = [program("act"), "workflow_dispatch", "--workflows", starter.name, "--eventpath", "event.json"]
        command += ["--platform", "self-hosted=-self-hosted", "--no-cache-server", "--container-daemon-socket", "-"]
        # act can drop a step's last line, so the steps write to a file.
        (steps_output := self.folder / "steps.log").write_text("")
        (self.folder / "bash_env").write_text(f"exec >>{steps_output} 2>&1\n")
        command += ["--env", f"BASH_ENV={self.folder}/bash_env", *options]
        variables = outside_variables() | {
            "PATH": f"{self.folder}/bin:{PATH}",
            "ACT_DISABLE_VERSION_CHECK": "1",
            **dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), str(self.folder)),
        }
        result = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True, input="")
        return result.returncode, result.stdout + result.stderr + steps_output.read_text()

    def _provide(self, name, script):
        path = self.folder / "bin" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)


@pytest.fixture
def runner(tmp_path, make_sshd):
    return Runner(tmp_path, make_sshd())


@each_of(STARTERS)
def test_a_starter_satisfies_hfr_and_actionlint(starter):
    declared = WorkflowFile.parse(starter.read_bytes(), starter.name)
    assert not list(declared.own_faults(""))
    assert declared.time_limit > 6 * 3600
    lint = subprocess.run([program("actionlint"), "-shellcheck", program("shellcheck"), starter], capture_output=True)
    assert lint.returncode == 0, lint.stdout.decode()


@each_of(STARTERS)
def test_a_starter_runs_to_its_end_and_leaves_no_reservation(runner, starter):
    code, output = runner.run(starter)
    assert (code, "Put the tests of a-release" in output, runner.reservation.exists()) == (0, True, False), output


@each_of(RESERVING)
def test_a_reserving_starter_waits_for_a_busy_testbed(runner, starter):
    runner.reservation.mkdir()
    code, output = runner.run(starter)
    assert (code, output.splitlines().count("waited"), runner.reservation.exists()) == (0, 1, False), output


@each_of(RESERVING)
def test_a_reserving_starter_fails_if_no_testbed_can_be_reached(runner, starter):
    code, output = runner.run(starter, f"ssh://tester@127.0.0.1:{free_ports(1)[0]}")
    assert (code, "No testbed of 2n-lab" in output, "Put the tests" in output) == (1, True, False), output


@each_of([path for path in STARTERS if path not in RESERVING])
def test_an_assigned_starter_tests_on_the_given_testbed_and_refuses_a_re_run(runner, starter):
    assert "on a-testbed (a-serial_port)" in runner.run(starter)[1]
    code, output = runner.run(starter, options=["--env", "GITHUB_RUN_ATTEMPT=2"])
    assert (code, "no longer reserved" in output, "Put the tests of a-release" in output) == (1, True, False), output
