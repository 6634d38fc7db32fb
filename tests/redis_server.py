"""A throw-away Redis on a Unix socket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import redis

from hfr_celery.config.environment import socket_url
from hfr_celery.local.private_redis import answers
from hfr_celery.local.redis_programs import find_program
from hfr_celery.processes import ProcessGroup
from hfr_celery.store.server import SAFE_SETTINGS
from tests.waiting import wait_until

_PROGRAM = find_program()
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # since every write waits for the disk


class RedisServer:
    """`settings` replace those that HFR asks for."""

    def __init__(self, settings=None):
        self.folder = Path(tempfile.mkdtemp(prefix="hfr-redis-", dir=_IN_MEMORY))
        self.socket, self.data = self.folder / "redis.sock", self.folder / "appendonlydir"
        self.url = socket_url(self.socket)
        self.client = redis.Redis.from_url(self.url, protocol=2)
        own = {"port": 0, "unixsocket": self.socket, "save": '""', "dir": self.folder}
        lines = (f"{name} {value}\n" for name, value in (own | SAFE_SETTINGS | (settings or {})).items())
        (self.folder / "redis.conf").write_text("".join(lines))
        self.variables = dict(os.environ)
        self.start()

    def start(self):
        self._group = ProcessGroup(
            [_PROGRAM, self.folder / "redis.conf"], stdout=subprocess.DEVNULL, env=self.variables
        )
        wait_until(lambda: answers(self.socket))

    def kill(self):
        self._group.reap()

    def close(self):
        self.client.close()
        self.kill()
        shutil.rmtree(self.folder)


@contextmanager
def redis_server():
    """Gives its URL."""
    with closing(RedisServer()) as server:
        yield server.url
