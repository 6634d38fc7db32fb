"""Runs HFR's processes on this host, restarts any that die, and leaves none behind."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, Self

from redis import RedisError

from hfr_celery.config.environment import Environment
from hfr_celery.config.settings import Settings
from hfr_celery.errors import HfrError
from hfr_celery.local import disk, private_redis, roles
from hfr_celery.local.children import Child
from hfr_celery.local.locks import try_lock
from hfr_celery.local.redis_programs import find_program
from hfr_celery.local.watching import release_machines
from hfr_celery.queues import Role
from hfr_celery.service.context import ServiceContext, tell_nobody
from hfr_celery.service.control import recovery
from hfr_celery.store.connection import Store

_REDIS = "redis"
_LONGEST_WAIT = 60
_POLL = 0.01
_GRACE = 20  # long enough for a dispatch in flight to be answered and recorded


class Supervisor:
    def __init__(self, environment: Environment, settings: Settings) -> None:
        self._environment = environment
        self._children: dict[str, Child] = {}
        self._cleanup = ExitStack()
        self._disk = disk.Disk(environment)
        # A worker ticks as it starts, so this process needs no Celery of its own.
        self.context = ServiceContext(environment, Store(environment.store_url), tell_nobody)
        self.context.settings = settings

    def __enter__(self) -> Self:
        environment = self._environment
        if not environment.redis_url:
            find_program()
        with ExitStack() as cleanup:
            if not (lock := try_lock(environment.state_dir / "supervisor.lock")):
                raise HfrError(
                    f"another `hfr run` or `hfr serve` is using {environment.state_dir}. "
                    "`hfr status` shows its campaign, and `hfr submit` adds to it"
                )
            cleanup.enter_context(lock)
            data_lock = None if environment.redis_url else cleanup.enter_context(self._take_data_lock())
            cleanup.callback(self._stop)
            if data_lock:
                self._start_redis(data_lock)
            self.context.store.check_format()
            self.context.store.server.require_fit()
            recovery.restore(self.context)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self, role: Role, variables: Mapping[str, str] | None = None) -> None:
        """Does nothing if the role is already running."""
        if role not in self._children:
            self._add(role, roles.command(role), variables or {})

    def tend(self) -> Iterator[str]:
        """Restart what has died, and tell of it."""
        for name, child in self._children.items():
            if (code := child.tend()) is not None:
                yield f"the {name} process ended with code {code} and is started again; see {child.log_path}"
                if name == _REDIS and (problem := self._disk.problem()):
                    self._disk.drop_ballast()
                    yield problem

    def check_disk(self) -> None:
        self._disk.keep_ballast()
        self.context.store.notices.set_problem(disk.TOPIC, self._disk.problem())

    def _add(self, name: str, command: list[str], variables: Mapping[str, str], *pass_fds: int) -> Child:
        child = Child(command, self._environment.state_dir / "logs" / f"{name}.log", variables, pass_fds)
        self._children[name] = child
        child.tend()
        return child

    def _take_data_lock(self) -> BinaryIO:
        give_up_at, socket = time.monotonic() + _LONGEST_WAIT, self._environment.private_socket
        while not (lock := try_lock(private_redis.data_lock(self._environment))):
            with suppress(RedisError):  # a server whose supervisor is gone; else a command is visiting
                private_redis.shut_down(socket)
            if time.monotonic() > give_up_at:
                raise HfrError(f"another process keeps {private_redis.data_lock(self._environment)} locked")
            time.sleep(5 * _POLL)
        return lock

    def _start_redis(self, lock: BinaryIO) -> None:
        socket = self._environment.private_socket
        if self._disk.problem():
            self._disk.drop_ballast()
        private_redis.prepare(self._environment, lock.fileno())
        server = self._add(_REDIS, private_redis.command(self._environment, socket), {}, lock.fileno())
        while not private_redis.answers(socket):
            if server.tend() is not None:
                raise HfrError(f"the private Redis does not start; see {server.log_path}")
            time.sleep(_POLL)
        self.context.store.end_leases()

    def _stop(self) -> None:
        """Redis goes last, so that the others can record what they were doing."""
        server = self._children.pop(_REDIS, None)
        _end(list(self._children.values()))
        try:
            with suppress(RedisError):
                if Role.CONTROL in self._children:
                    release_machines(self.context)
        finally:
            self.context.store.close()
            _end([server] if server else [])
            self._children.clear()
            self._disk.drop_ballast()


def _end(children: Sequence[Child]) -> None:
    for child in children:
        child.terminate()
    give_up_at = time.monotonic() + _GRACE
    for child in children:
        child.reap(max(0, give_up_at - time.monotonic()))
