import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from hfr_celery.simulator import Lab, Timing
from tests.redis_server import redis_server
from tests.sites import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def redis_url():
    with redis_server() as url:
        yield url


@pytest.fixture
def make_site():
    """`make_site(machines, lab={...Lab options}, **settings)`. The folder's path is short enough for a socket."""
    with ExitStack() as cleanup:

        def make(machines=(("2n-icx",),), lab=None, kind=Site, **settings):
            folder = Path(tempfile.mkdtemp(prefix="hfr-site-")).resolve()
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            options = {"timing": Timing(setup=0.2, test=0.6)} | (lab or {})
            simulated = cleanup.enter_context(Lab(folder / "lab", machines, **options))
            return cleanup.enter_context(closing(kind(folder, simulated, **settings)))

        yield make
