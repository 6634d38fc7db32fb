import gc
from contextlib import closing

import pytest
from celery import Celery

from hfr_celery.celery_settings import celery_url


@pytest.fixture
def site(make_site, redis_url):
    """Two machines and a shared Redis, with nothing of HFR running yet."""
    site = make_site([("2n-icx",)] * 2)
    site.variables["HFR_REDIS_URL"] = redis_url
    return site


@pytest.fixture
def client(redis_url):
    """Somebody's own program, which knows nothing of HFR but the Redis. Far quicker than `celery call`."""
    url = celery_url(redis_url)
    with closing(Celery(broker=url, backend=url, set_as_current=False)) as app:
        yield app
        gc.collect()  # a result unsubscribes as it is collected, and would long try to if Redis had gone
