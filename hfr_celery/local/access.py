"""How a command reaches the state, whether or not HFR is running."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from hfr_celery.config.environment import Environment, socket_url
from hfr_celery.errors import HfrError
from hfr_celery.local import private_redis
from hfr_celery.local.locks import try_lock
from hfr_celery.service.context import Sender, ServiceContext, send_by_celery, tell_nobody
from hfr_celery.service.control import recovery
from hfr_celery.store.connection import Store

_LONGEST_WAIT = 60
_POLL = 0.02


class NoStateError(HfrError):
    pass


@contextmanager
def open_context(*, create: bool = False, patience: float = 0) -> Iterator[ServiceContext]:
    """A stopped private Redis is started just for the visit. Keep visits short: `hfr run` waits for them."""
    environment = Environment.read()
    with _reach(environment, create) as (url, sender), closing(Store(url, patience)) as store:
        store.check_format()
        recovery.restore_if_behind(context := ServiceContext(environment, store, sender))
        yield context


@contextmanager
def _reach(environment: Environment, create: bool) -> Iterator[tuple[str, Sender]]:
    if not (environment.redis_url or create or private_redis.data_folder(environment).is_dir()):
        raise NoStateError(
            f"there is no campaign here: {environment.state_dir} holds no state. "
            "Start one with `hfr run`, or set HFR_REDIS_URL or HFR_STATE_DIR"
        )
    give_up_at = time.monotonic() + _LONGEST_WAIT
    while not (environment.redis_url or private_redis.answers(environment.private_socket)):
        if lock := try_lock(private_redis.data_lock(environment)):
            with lock:
                private_redis.prepare(environment, lock.fileno())
                with private_redis.visiting_server(environment, lock.fileno()) as socket:
                    yield socket_url(socket), tell_nobody
            return
        if time.monotonic() > give_up_at:
            raise HfrError(f"the private Redis does not answer; see {environment.state_dir / 'logs' / 'redis.log'}")
        time.sleep(_POLL)
    yield environment.store_url, send_by_celery
