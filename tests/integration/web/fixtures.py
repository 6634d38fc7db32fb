"""Fixtures that the API's and the page's tests share."""

from contextlib import closing

import pytest

from hfr_celery.simulator import Fate, Timing
from tests.engine import Engine
from tests.integration.web.serving import serving


@pytest.fixture
def engine(make_site, redis_url, monkeypatch):
    """Nothing is dispatched until it is started, and a job stays on its machine until it is told to end.

    Jobs fail after no time at all here, so any failure counts as a result.
    """
    lab = {"timing": Timing(setup=0.05), "fate": Fate.HELD}
    site = make_site([("2n-icx",), ("2n-icx",), ("2n-emr", "3n-emr")], lab, sleep_interval=0.15, require_results=False)
    with closing(Engine(site, redis_url, monkeypatch)) as engine:
        yield engine


@pytest.fixture
def api(engine):
    with serving(engine.context) as client:
        yield client
