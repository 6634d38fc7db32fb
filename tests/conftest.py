from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.redis_server import redis_server
from tests.sites import open_site
from tests.sshd import Sshd

collect_ignore = ["stack"]  # `make test-stack` names it

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def redis_url():
    with redis_server() as url:
        yield url


@pytest.fixture
def make_site():
    """Takes what `open_site` takes."""
    with ExitStack() as cleanup:
        yield lambda *arguments, **options: cleanup.enter_context(open_site(*arguments, **options))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test reads or changes the user's own ~/.ssh, or asks their agent."""
    folder = tmp_path_factory.mktemp("home")
    (folder / ".ssh").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return folder


@pytest.fixture
def make_sshd(tmp_path_factory):
    """Takes what `Sshd` takes, and starts it."""
    with ExitStack() as cleanup:

        def make(**options):
            server = Sshd(tmp_path_factory.mktemp("sshd"), **options)
            cleanup.callback(server.stop)
            return server.start()

        yield make
