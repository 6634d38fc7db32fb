"""A throw-away Redis on a Unix socket."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from hfr_celery.config.environment import socket_url
from hfr_celery.local.private_redis import answers, find_program
from hfr_celery.processes import ProcessGroup
from tests.waiting import wait_until


@contextmanager
def redis_server():
    """Gives its URL."""
    with tempfile.TemporaryDirectory(prefix="hfr-redis-") as folder:
        socket = Path(folder, "redis.sock")
        command = [find_program(), "--port", "0", "--unixsocket", str(socket), "--save", "", "--dir", folder]
        server = ProcessGroup(command, stdout=subprocess.DEVNULL)
        try:
            wait_until(lambda: answers(socket))
            yield socket_url(socket)
        finally:
            server.reap()
