"""Bringing the state that an earlier HFR stored up to the present format.

A migration is a list of steps. They edit a draft, which is committed with the new version number in one transaction.
So an interrupted migration has changed nothing, and of several workers that start one, exactly one commits it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from redis import WatchError

from hfr_celery.store import keys
from hfr_celery.store.codec import Client
from hfr_celery.store.migrations import to_format_2
from hfr_celery.store.migrations.draft import Draft

MigrationStep = Callable[[Draft], None]

# By the format that each one leads to.
MIGRATIONS: dict[int, Sequence[MigrationStep]] = {2: to_format_2.STEPS}


def migrate(redis: Client) -> None:
    """Apply, in order, the migrations that the store has not had yet."""
    while True:
        with redis.pipeline() as pipe, suppress(WatchError):
            pipe.watch(keys.FORMAT)
            version = int(pipe.get(keys.FORMAT) or keys.FORMAT_VERSION)
            if version >= keys.FORMAT_VERSION:
                return
            draft = Draft(pipe)
            for step in MIGRATIONS[version + 1]:
                step(draft)
            draft.commit(version + 1)
