"""The private redis-server: on a Unix socket, with every write on disk before it is answered."""

import logging
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import redis

from hfr_celery.config.environment import Environment, socket_url
from hfr_celery.errors import HfrError
from hfr_celery.local import redis_files
from hfr_celery.local.redis_programs import find_program, usable_programs
from hfr_celery.processes import ProcessGroup
from hfr_celery.store.codec import Client
from hfr_celery.store.server import SAFE_SETTINGS

log = logging.getLogger(__name__)

_POLL = 0.005


class NotStartedError(HfrError):
    pass


def data_folder(environment: Environment) -> Path:
    return environment.state_dir / "redis"


def data_lock(environment: Environment) -> Path:
    """The server inherits it, so two servers can never share the files."""
    return environment.state_dir / "redis.lock"


def prepare(environment: Environment, lock: int) -> None:
    """Make the files ready for any supported server. The caller holds the data lock."""
    folder = data_folder(environment)
    if mended := redis_files.cut_zeros(folder):
        log.warning("%s", mended)
    if not redis_files.has_snapshot(folder):
        return
    failure = None
    for program in dict.fromkeys([find_program(), *usable_programs()]):
        try:
            with visiting_server(environment, lock, program) as socket:
                _rewrite_as_commands(socket)
                return
        except NotStartedError as error:
            failure = failure or error
    advice = "It may have been written by a later Redis: put that one on the PATH once, and HFR converts the files"
    raise HfrError(f"{failure}\nNo server here can open {folder}. {advice}")


@contextmanager
def visiting_server(environment: Environment, lock: int, program: str | None = None) -> Iterator[Path]:
    """On a socket of its own, so that nobody else comes to depend on it."""
    socket = environment.private_socket.with_name("visit.sock")
    arguments = [*command(environment, socket, program), "--loglevel", "warning", "--hz", "100"]
    server = ProcessGroup(arguments, pass_fds=[lock], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert server.process.stdout
    with server.process.stdout as output:
        try:
            while not answers(socket):
                if not server.alive:
                    server.reap()
                    raise NotStartedError(f"the private Redis does not start: {_last_words(output.read())}")
                time.sleep(_POLL)
            yield socket
        finally:
            server.stop(grace=5)


def command(environment: Environment, socket: Path, program: str | None = None) -> list[str]:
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
        **SAFE_SETTINGS,
        "aof-use-rdb-preamble": "no",  # plain commands open with any server, and a snapshot only with some
        "auto-aof-rewrite-min-size": "8mb",
        "hz": 2,
    }
    words = (word for name, value in options.items() for word in (f"--{name}", str(value)))
    return [program or find_program(), *words]


def answers(socket: Path) -> bool:
    with suppress(redis.RedisError), _connect(socket) as client:
        return client.dbsize() is not None  # unlike PING, refused until the files are loaded
    return False


def shut_down(socket: Path) -> None:
    with _connect(socket) as client:
        client.shutdown()


def _connect(socket: Path) -> Client:
    return redis.Redis.from_url(socket_url(socket), socket_timeout=5, protocol=2)


def _rewrite_as_commands(socket: Path) -> None:
    with _connect(socket) as client:
        client.bgrewriteaof()
        while (state := client.info("persistence"))["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]:
            time.sleep(_POLL)


def _last_words(output: bytes) -> str:
    """The end of Redis's log, without the process and time that begin each line."""
    lines = output.decode(errors="replace").strip().splitlines()[-3:]
    return "\n".join(line.partition(" # ")[2] or line for line in lines if "WARNING" not in line)


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise HfrError(f"{folder} is not private to this user; remove it, or use a shorter HFR_STATE_DIR")
