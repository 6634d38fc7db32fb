"""A working folder with HFR's files, a simulated lab, and the real commands run in it."""

import csv
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import psutil
import yaml
from redis import RedisError

from hfr_celery.config.environment import Environment, socket_url
from hfr_celery.processes import ProcessGroup
from hfr_celery.service.context import ServiceContext, tell_nobody
from hfr_celery.simulator import Lab, Timing
from hfr_celery.store.connection import Store

BIN = Path(sys.executable).parent
NAME = "csit-{dut}-perf-report-{job_type}-{branch}-{node}"
SETTINGS = {
    "sleep_interval": 0.3,
    "settle_time": 2,
    "github_writes_per_minute": 60000,
    "re_run_canceled": True,
    "run_config": "run_conf.yaml",
    "dir_testbeds": "topologies",
    "run_log_url": "https://logs.example.org",
}


def inputs(node="2n-icx", suite="#a", **more):
    return {"dut": "vpp", "job_type": "coverage", "node": node, "branch": "rls2606", "suite_gen_params": suite, **more}


def entry(node="2n-icx", suite="#a", *, prio=5, repeat=1, estimate=None, note=None, **more):
    """One item of a workflow's `runs`. `suite` may be a list."""
    params = {"prio": prio, "repeat": repeat} | ({"estimate": estimate} if estimate else {})
    return {"inputs": inputs(node, suite, **({"note": note} if note else {})), "params": params, **more}


def suites(count):
    return [f"#{number}" for number in range(count)]


def plan(*entries, **more):
    workflows = {"workflows": {"perf": {"runs": list(entries), "parameters": {"name": NAME}}}} if entries else {}
    return workflows | more


def outside_variables():
    return {k: v for k, v in os.environ.items() if not k.startswith(("HFR_", "GITHUB_", "CELERY_", "PATH_"))}


def free_ports(count):
    """From below the range that the system hands out, so that no other server is given one before it is used."""
    candidates = random.SystemRandom().sample(range(10000, 32000), 100)
    return list(islice(filter(_is_free, candidates), count))


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def is_alive(process):
    """An orphan stays a zombie where the first process reaps none, as in some containers."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Running:
    """A command in the background."""

    def __init__(self, command, folder, variables, log):
        self.log = log
        with log.open("ab") as output:
            self._group = ProcessGroup(command, cwd=folder, env=variables, stdout=output, stderr=subprocess.STDOUT)
        self.process = self._group.process

    @property
    def output(self):
        return self.log.read_text()

    def wait(self, timeout=90):
        return self.process.wait(timeout)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, word):
        """The child with `word` in its command line: a role, or redis-server."""
        for process in self.family():
            with suppress(psutil.Error):
                if word in process.cmdline()[-1:] or word == process.name():
                    return process
        return None

    def stop(self):
        self._group.reap()


class Site:
    def __init__(self, folder, lab, **settings):
        self.folder, self.lab = folder, lab
        self.variables = outside_variables() | lab.environment
        self._running = []
        lab.write_topologies(folder / "topologies")
        self.configure(**settings)

    def configure(self, **settings):
        self.write("app_conf.yaml", SETTINGS | settings)

    def write(self, name, data):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(data, sort_keys=False))
        return path

    def plan(self, *entries, **more):
        return self.write("run_conf.yaml", plan(*entries, **more))

    def testcase(self, name, *steps):
        sequence = [{"Order": order, **step} for order, step in enumerate(steps)]
        return self.write(f"testcases/{name}.yml", {"Version": 2, "Name": name, "Sequence": sequence})

    def call(self, program, *arguments, answer="", timeout=90):
        command = [str(BIN / program), *map(str, arguments)]
        options = {"cwd": self.folder, "env": self.variables, "capture_output": True, "text": True}
        return subprocess.run(command, input=answer, timeout=timeout, check=False, **options)

    def hfr(self, *arguments, code=0, **options):
        result = self.call("hfr", *arguments, **options)
        assert result.returncode == code, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def exit_code_unread(self, *arguments):
        """As in `hfr ... | true`."""
        reading, writing = os.pipe()
        os.close(reading)
        with os.fdopen(writing, "wb") as output:
            return subprocess.call([BIN / "hfr", *arguments], cwd=self.folder, env=self.variables, stdout=output)

    def json(self, *arguments):
        return json.loads(self.hfr(*arguments, "--json").stdout)

    def start(self, *arguments, program="hfr"):
        log = self.folder / f"command-{len(self._running)}.log"
        self._running.append(Running([str(BIN / program), *map(str, arguments)], self.folder, self.variables, log))
        return self._running[-1]

    def read(self, reader):
        """What `reader` makes of the store; None while Redis is not up. Far quicker than a command, for waiting."""
        url = self.variables.get("HFR_REDIS_URL") or socket_url(self.folder / ".hfr" / "redis.sock")
        with suppress(RedisError), closing(Store(url)) as store:
            return reader(store) if store.campaigns.current() or store.lab.is_watched() else None
        return None

    @contextmanager
    def context(self):
        """For calling the service functions in this process."""
        with chdir(self.folder), patch.dict(os.environ, self.variables, clear=True):
            environment = Environment.read()
            with closing(Store(environment.store_url)) as store:
                yield ServiceContext(environment, store, tell_nobody)

    def states(self):
        return self.read(lambda store: [run.state for run in store.runs.all()]) or []

    def rows(self, name="data.csv"):
        with (self.folder / "oper" / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def records(self):
        return json.loads((self.folder / "oper" / "data.json").read_text())

    def completed_suites(self):
        """What the lab ran to its end, as the lab saw it."""
        done = (job for job in self.lab.jobs.dispatched if job.conclusion in ("success", "failure"))
        return sorted(job.inputs["suite_gen_params"] for job in done)

    def close(self):
        for running in self._running:
            running.stop()


@contextmanager
def open_site(machines=(("2n-icx",),), lab=None, kind=Site, **settings):
    """`lab` holds options of the Lab. The folder's path is short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="hfr-site-", ignore_cleanup_errors=True) as name:
        folder, options = Path(name).resolve(), {"timing": Timing(setup=0.2, test=0.6)} | (lab or {})
        with (
            Lab(folder / "lab", machines, **options) as simulated,
            closing(kind(folder, simulated, **settings)) as site,
        ):
            yield site
