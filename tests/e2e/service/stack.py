"""The compose file as the real docker-compose reads it, and its services as local processes."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from hfr_celery.local.redis_programs import find_program
from tests.sites import BIN, Running, free_ports

ROOT = Path(__file__).parents[3]
CONTAINER_PORTS = ("6379", "8080", "5555", "9000")
REDIS_TOOLS = Path(find_program()).resolve().parent  # redis-cli lies beside the server, not beside a link to it
SEARCH_PATH = {"PATH": os.pathsep.join([str(BIN), str(REDIS_TOOLS), os.environ["PATH"]])}


class Checkout:
    """A copy of the files that a deployment starts from."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copy(ROOT / "docker-compose.yml", folder)
        for part in ("docker", "hfr_celery/starter"):
            shutil.copytree(ROOT / part, folder / part)

    def run(self, *command):
        return subprocess.run(command, cwd=self.folder, env=SEARCH_PATH, capture_output=True, text=True, check=False)

    def config(self):
        assert (BIN / "docker-compose").exists(), "`make dev` installs docker-compose"
        return self.run("docker-compose", "config", "--format", "json")

    def set_up(self, *arguments):
        """Returns the stack's model."""
        assert self.run("docker/setup", *arguments).returncode == 0
        printed = self.config()
        assert printed.returncode == 0, printed.stderr
        return json.loads(printed.stdout.replace("$$", "$"))  # it prints a file that could be read again


class LocalStack:
    """Changes only what a container would provide: mounts become folders, and addresses free ports on loopback."""

    def __init__(self, model, folder):
        self._model, self._folder = model, folder
        self.ports = dict(zip(CONTAINER_PORTS, map(str, free_ports(len(CONTAINER_PORTS))), strict=True))
        self.running = []

    def up(self, *names):
        for name in names:
            log = self._folder / f"{name}-{len(self.running)}.log"
            self.running.append(Running(*self._process(name, self._model["services"][name]["command"]), log))

    def exec(self, name, *command):
        command, folder, variables = self._process(name, command)
        return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=90)

    def is_healthy(self, name):
        for running in self.running:
            assert running.process.poll() is None, f"{running.log.name}: {running.output}"
        kind, *test = self._model["services"][name]["healthcheck"]["test"]
        return self.exec(name, *(["sh", "-c", *test] if kind == "CMD-SHELL" else test)).returncode == 0

    def volume(self, name):
        (path := self._folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return path

    def close(self):
        for running in self.running:
            running.stop()
            print(f"--- {running.log.name}\n{running.output}")  # pytest shows it if the test failed

    def _process(self, name, command):
        service = self._model["services"][name]
        local = self._local_names(service)
        pattern = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, local))})(?![\w.-])")

        def localise(text):
            text = re.sub(r"(?<=[@/])(redis|lab)(?=:\d)|^lab$", "127.0.0.1", text)
            return pattern.sub(lambda match: local[match[0]], text)

        variables = {key: localise(value) for key, value in service["environment"].items()}
        folder = local.get(service.get("working_dir"), self._folder)
        return list(map(localise, command)), folder, variables | SEARCH_PATH

    def _local_names(self, service):
        mounts = {mount["target"]: str(self.volume(mount["source"])) for mount in service.get("volumes", [])}
        secrets = {
            each["target"]: self._model["secrets"][each["source"]]["file"] for each in service.get("secrets", [])
        }
        return {"0.0.0.0": "127.0.0.1", "/opt/hfr": str(ROOT), **self.ports, **mounts, **secrets}
