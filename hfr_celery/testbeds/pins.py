"""The watcher's copy of the pinned host keys, so that no login has to wait for Redis."""

from hfr_celery.core.model.host_keys import OfferedKey, Pin
from hfr_celery.store.host_keys import HostKeys


class CachedPins:
    def __init__(self) -> None:
        self._stored: dict[str, Pin] = {}
        self._first: dict[str, str] = {}  # met here, and not yet pinned in Redis
        self._refused: set[OfferedKey] = set()  # not yet noted in Redis

    def pinned(self, address: str) -> Pin | None:
        first = self._first.get(address)
        return self._stored.get(address) or (Pin(first) if first else None)

    def pin_first(self, address: str, fingerprint: str) -> str:
        return self._first.setdefault(address, fingerprint)

    def note_refused(self, key: OfferedKey) -> None:
        self._refused.add(key)

    def exchange_with(self, store: HostKeys) -> None:
        """Writes what is new here, and reads the rest. Logins may go on meanwhile, on another thread."""
        first = self._first.copy()
        store.pin_all_first(first)
        for key in self._refused.copy():
            store.note_refused(key)
            self._refused.discard(key)
        self._stored = store.all()
        for address in first:
            del self._first[address]
