import asyncio

import asyncssh
import pytest
import requests

from hfr_celery.config.environment import Environment
from hfr_celery.github import client as github
from hfr_celery.simulator import Fate, Lab, Timing

INPUTS = {"dut": "vpp", "job_type": "coverage", "node": "2n-icx", "branch": "rls2602", "suite_gen_params": "#ip4"}


class Api:
    def __init__(self, lab):
        self.root = f"{lab.github.url}/repos/acme/lab"
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"Bearer {lab.github.token}"
        self._lab = lab

    def get(self, path, headers=None, **query):
        return self.session.get(self.root + path, params=query, headers=headers)

    def post(self, path, **body):
        return self.session.post(self.root + path, json=body)

    def dispatch(self, inputs=None, ref="master", **options):
        sent = {name: value for name, value in (INPUTS | (inputs or {})).items() if value is not None}
        return self.post("/actions/workflows/perf.yml/dispatches", ref=ref, inputs=sent, **options)

    def start(self, **inputs):
        self.dispatch(inputs).raise_for_status()
        return self._lab.jobs[-1]


@pytest.fixture
def lab(tmp_path):
    machines = [("2n-icx",), ("2n-icx",), ("2n-emr", "3n-emr")]
    timing = Timing(queue=0, setup=0, retry=0.01, test=0, publish=0, early_failure=0.01)
    with Lab(tmp_path / "a lab", machines, timing=timing, fate=Fate.HELD) as lab:
        yield lab


@pytest.fixture
def api(lab):
    api = Api(lab)
    with api.session:
        yield api


@pytest.fixture
def client(lab, monkeypatch):
    for name, value in lab.environment.items():
        monkeypatch.setenv(name, value)
    return github.connect(Environment.read())


@pytest.fixture
def connect():
    def connect(machine, **options):
        login = {"username": machine.username, "password": machine.password, "known_hosts": None} | options
        return asyncssh.connect(machine.address, machine.port, config=None, client_keys=None, **login)

    return connect


@pytest.fixture
def ssh(connect):
    async def run(machine, command, **options):
        async with connect(machine, **options) as connection:
            return await connection.run(command)

    return lambda machine, command, **options: asyncio.run(run(machine, command, **options))
