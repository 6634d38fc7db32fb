"""A copy of the live campaigns' runs in memory, for a process that reads all of them again and again."""

import threading

from hfr_celery.core.model.runs import Run
from hfr_celery.store.connection import Store


class RunCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[int, Run] = {}
        self._cursor = "0-0"
        self._lock = threading.Lock()

    def runs(self) -> list[Run]:
        """As they are now, by number. Callers share them, and must not change them."""
        with self._lock:
            updates, unbroken = self._store.runs.updates(self._cursor)
            changed = [update.run for update in updates if update.run is not None]
            # Each cursor is older than the runs read after it, so a change in between is read twice and never missed.
            if not unbroken or len(changed) < len(updates):
                cursor = self._store.runs.latest_cursor()
                runs = self._store.runs.all(self._store.campaigns.live())
                self._runs, self._cursor = {run.number: run for run in runs}, cursor
            elif updates:
                self._runs.update((run.number, run) for run in self._store.runs.each(list(set(changed))))
                self._cursor = updates[-1].cursor
            return list(self._runs.values())
