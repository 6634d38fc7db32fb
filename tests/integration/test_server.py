"""Which Redis servers HFR accepts."""

from contextlib import closing

import pytest

from hfr_celery.store import server as fitness
from hfr_celery.store.connection import Store
from tests.redis_server import RedisServer
from tests.sites import entry

NO_CONFIG = {"rename-command": 'CONFIG ""'}


@pytest.mark.parametrize(
    ("settings", "named", "is_doubted"),
    [
        ({}, None, False),
        ({"appendonly": "no", "appendfsync": "everysec"}, "`appendonly no`, `appendfsync everysec`", False),
        ({"maxmemory-policy": "volatile-lru"}, "`maxmemory-policy volatile-lru`", False),
        ({"no-appendfsync-on-rewrite": "yes"}, "`no-appendfsync-on-rewrite yes`", False),
        (NO_CONFIG, None, True),
        (NO_CONFIG | {"appendonly": "no"}, "`appendonly no`", True),
    ],
)
def test_one_that_can_forget_is_refused_by_its_settings(settings, named, is_doubted):
    with closing(RedisServer(settings)) as server:
        found = Store(server.url).server.fitness()
    assert named in found.refusal if named else found.refusal is None
    assert bool(found.doubt) == is_doubted


def test_one_that_is_too_old_is_refused(redis_url, monkeypatch):
    assert [fitness.is_new_enough(each) for each in ("6.0.16", "6.2.14", "7.0.15", "10.1.0")] == [0, 0, 1, 1]
    monkeypatch.setattr(fitness, "LEAST_VERSION", (99, 0))
    with pytest.raises(fitness.UnfitServerError, match=r"this server is Redis \d.*7\.0 or later"):
        Store(redis_url).check_format()


@pytest.mark.parametrize("command", [("run",), ("submit",), ("role", "control")])
def test_no_command_starts_work_on_one_that_can_forget(make_site, command):
    site = make_site()
    site.plan(entry())
    with closing(RedisServer({"appendonly": "no"})) as server:
        site.variables["HFR_REDIS_URL"] = server.url
        refused = site.call("hfr", *command)
        assert not Store(server.url).campaigns.live()
    assert refused.returncode != 0
    assert "Set `appendonly yes`" in refused.stderr
