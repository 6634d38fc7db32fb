"""Celery's messages and results must land in the Redis and the database that hold HFR's state."""

import ssl
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
from celery import Celery
from redis import Redis

from hfr_celery.celery_settings import celery_url
from hfr_celery.local.redis_programs import find_program
from hfr_celery.processes import ProcessGroup
from tests.sites import free_ports
from tests.waiting import wait_until

PASSWORD = "a@b/c%d"


@pytest.fixture(scope="module")
def parts():
    """Of the URLs of one Redis, which has a port, a socket, a password and a second user."""
    with tempfile.TemporaryDirectory(prefix="hfr redis ") as folder:
        socket, (port,) = Path(folder, "redis.sock"), free_ports(1)
        listening = ["--bind", "127.0.0.1", "--port", str(port), "--unixsocket", str(socket)]
        users = ["--requirepass", PASSWORD, "--user", "lab", "on", ">other", "~*", "&*", "+@all"]
        server = ProcessGroup([find_program(), *listening, *users, "--save", ""], cwd=folder, stdout=subprocess.DEVNULL)
        try:
            wait_until(socket.exists)
            yield {"host": f"127.0.0.1:{port}", "socket": quote(str(socket)), "password": quote(PASSWORD, safe="")}
        finally:
            server.reap()


def app_for(redis_url):
    url = celery_url(redis_url)
    return closing(Celery(broker=url, backend=url, set_as_current=False))


@pytest.mark.parametrize(
    "form",
    [
        "redis://:{password}@{host}",
        "redis://:{password}@{host}/3",
        "redis://:{password}@{host}?db=3",
        "redis://{host}/3?password={password}",
        "redis://lab:other@{host}/3",
        "unix://:{password}@{socket}",
        "unix://{socket}?db=3&password={password}",
        "unix://lab:other@{socket}?db=3",
        "unix://{socket}?username=lab&password=other",
    ],
)
def test_messages_and_results_are_where_the_state_is(parts, form):
    url = form.format(**parts)
    with Redis.from_url(url) as redis, app_for(url) as app:
        redis.flushall()

        app.send_task("hfr.cancel_run", ignore_result=True)
        app.backend.mark_as_done("one", "done")

        assert redis.llen("celery") == 1
        assert redis.exists("celery-task-meta-one")


@pytest.mark.parametrize(("query", "check"), [("", ssl.CERT_REQUIRED), ("?ssl_cert_reqs=none", ssl.CERT_NONE)])
def test_tls_checks_the_certificate_unless_told_not_to(query, check):
    with app_for(f"rediss://127.0.0.1/3{query}") as app:
        assert app.connection().ssl["ssl_cert_reqs"] == check
        assert app.backend.connparams["ssl_cert_reqs"] == check
