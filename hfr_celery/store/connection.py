"""Opening the store."""

import secrets
from functools import partial

import hiredis
import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from hfr_celery.errors import HfrError, InputError
from hfr_celery.store import keys
from hfr_celery.store.backups import Backups
from hfr_celery.store.campaigns import Campaigns
from hfr_celery.store.clock import Clock
from hfr_celery.store.codec import Client
from hfr_celery.store.control import Control
from hfr_celery.store.doubts import Doubts
from hfr_celery.store.health_checks import HealthChecks
from hfr_celery.store.host_keys import HostKeys
from hfr_celery.store.keeping import Keeping
from hfr_celery.store.lab import LabView
from hfr_celery.store.learning import Learning
from hfr_celery.store.notices import Notices
from hfr_celery.store.orders import Orders
from hfr_celery.store.repairing import repair
from hfr_celery.store.requests import Requests
from hfr_celery.store.runs import Runs
from hfr_celery.store.server import Server
from hfr_celery.store.watching import Watching

_RETRY_PAUSE = 0.1


class _Packer:
    """redis-py's own looks at each argument in Python first, and so takes seven times as long for a bulk command."""

    def pack(self, command: str, *arguments: str | bytes | float) -> list[bytes]:
        return [hiredis.pack_command((*command.split(), *arguments))]  # type: ignore[arg-type]  # typed as one word


class Store:
    def __init__(self, url: str, patience: float = 0) -> None:
        """A lost connection is tried again for `patience` seconds, which carries a task over a Redis restart."""
        retry = Retry(ConstantBackoff(_RETRY_PAUSE), int(patience / _RETRY_PAUSE))
        try:
            client: Client = redis.Redis.from_url(
                url,
                retry=retry,
                socket_timeout=30,
                socket_connect_timeout=5,
                protocol=2,
                max_connections=1000,
                command_packer=_Packer(),
            )
            client.connection_pool.make_connection()  # unopened, only to try the URL's options
        except TypeError:
            raise InputError("HFR_REDIS_URL has an option after its ? that Redis's client does not know") from None
        except ValueError:
            raise InputError("HFR_REDIS_URL is malformed; a password in it must be percent-encoded") from None
        self._redis, self.clock, self.server = client, Clock(client), Server(client)
        self.health_checks = HealthChecks(client)
        self._is_new_enough = False
        self.doubts, self.backups = Doubts(client, self.clock), Backups(client)
        self.campaigns = Campaigns(client)
        self.runs = Runs(client, self.campaigns)
        self.keeping = Keeping(client, self.campaigns, self.runs)
        self.repair = partial(repair, client, self.keeping)
        self.lab, self.orders, self.watching = LabView(client, self.clock), Orders(client), Watching(client, self.clock)
        self.learning = Learning(client)
        self.control = Control(client, self.clock, self.lab, self.doubts)
        self.notices, self.requests = Notices(client), Requests(client)
        self.host_keys = HostKeys(client)

    def check_format(self) -> None:
        """Mark an empty store as ours, migrate one that an earlier HFR has written, and refuse a later one's."""
        if not self._is_new_enough:
            self.server.require_version()
            self._is_new_enough = True
        if (stored := self._redis.get(keys.FORMAT)) is None:
            self._redis.msetnx({keys.FORMAT: keys.FORMAT_VERSION, keys.INSTALLATION: secrets.token_hex(4)})
        elif int(stored) < keys.FORMAT_VERSION:
            from hfr_celery.store.migrations import migrate

            migrate(self._redis)
        elif int(stored) > keys.FORMAT_VERSION:
            raise HfrError(
                f"this Redis holds state in format {int(stored)}, and this HFR knows only up to "
                f"{keys.FORMAT_VERSION}; upgrade HFR"
            )

    def end_leases(self) -> None:
        """For one who knows that no worker is alive, so that the next need not wait for them to run out."""
        self._redis.delete(
            keys.WATCHER,
            keys.WATCHER_RENEWAL,
            keys.mutex("tick"),
            keys.mutex("export"),
            keys.mutex("backup"),
            keys.mutex("archive"),
            keys.mutex("notifications"),
        )

    def close(self) -> None:
        self._redis.close()
