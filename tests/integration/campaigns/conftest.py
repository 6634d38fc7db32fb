from contextlib import ExitStack, closing

import pytest

from hfr_celery.simulator import Timing
from tests.engine import Engine


@pytest.fixture
def make_engine(make_site, redis_url, monkeypatch):
    with ExitStack() as cleanup:

        def make(machines=(("2n-icx",),), lab=None, **settings):
            lab = {"timing": Timing(setup=0.15, test=0.35)} | (lab or {})
            site = make_site(machines, lab, **{"sleep_interval": 0.15, "settle_time": 1} | settings)
            return cleanup.enter_context(closing(Engine(site, redis_url, monkeypatch)))

        yield make
