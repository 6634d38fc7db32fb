from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.redis_server import redis_server
from tests.sites import open_site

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
