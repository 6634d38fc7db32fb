import os
from contextlib import ExitStack

import pytest

from hfr_celery.config.environment import Environment
from hfr_celery.github.client import connect
from hfr_celery.simulator import Fate, Lab, Timing


@pytest.fixture
def make_lab(tmp_path, monkeypatch):
    """A lab without machines, whose GitHub the environment names."""
    for name in list(os.environ):
        if name.startswith("GITHUB_") or name.upper().endswith(("_PROXY", "_CA_BUNDLE", "SSL_CERT_FILE")):
            monkeypatch.delenv(name)
    with ExitStack() as cleanup:

        def make(**options):
            timing = Timing(queue=0, setup=0, test=0, publish=0)
            lab = cleanup.enter_context(Lab(tmp_path / "lab", **{"timing": timing, "fate": Fate.HELD} | options))
            for name, value in lab.environment.items():
                monkeypatch.setenv(name, value)
            return lab

        yield make


@pytest.fixture
def make_client(monkeypatch):
    def make(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return connect(Environment.read())

    return make
