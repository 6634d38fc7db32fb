"""The private redis-server: on a Unix socket, with every write on disk before it is answered."""

import os
import shutil
import sys
from pathlib import Path

import redis

from hfr_celery.config.environment import Environment, socket_url
from hfr_celery.errors import HfrError

_HOW_TO_GET = """HFR needs a Redis server, and found neither redis-server nor valkey-server. Get one with any of:
  sudo apt-get install redis-server
  sudo dnf install valkey
  brew install redis
  conda install -c conda-forge redis-server
or set HFR_REDIS_URL to one that is running."""


def data_folder(environment: Environment) -> Path:
    return environment.state_dir / "redis"


def data_lock(environment: Environment) -> Path:
    """The server inherits it, so two servers can never share the files."""
    return environment.state_dir / "redis.lock"


def find_program() -> str:
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    if program := shutil.which("redis-server", path=path) or shutil.which("valkey-server", path=path):
        return program
    raise HfrError(_HOW_TO_GET)


def command(environment: Environment, socket: Path) -> list[str]:
    data_folder(environment).mkdir(mode=0o700, parents=True, exist_ok=True)
    if socket.parent != environment.state_dir:
        _make_private(socket.parent.parent)
        socket.parent.mkdir(exist_ok=True)
    options = {
        "port": 0,
        "unixsocket": socket,
        "unixsocketperm": 700,
        "dir": data_folder(environment),
        "save": "",
        "appendonly": "yes",
        "appendfsync": "always",
        "auto-aof-rewrite-min-size": "8mb",
        "hz": 2,
    }
    return [find_program(), *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


def answers(socket: Path) -> bool:
    try:
        with redis.Redis.from_url(socket_url(socket), socket_timeout=5, protocol=2) as client:
            return bool(client.dbsize() is not None)  # unlike PING, refused until the files are loaded
    except redis.RedisError:
        return False


def shut_down(socket: Path) -> None:
    with redis.Redis.from_url(socket_url(socket), socket_timeout=5, protocol=2) as client:
        client.shutdown()


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise HfrError(f"{folder} is not private to this user; remove it, or use a shorter HFR_STATE_DIR")
