"""The store as a migration's steps see it: raw JSON, with their changes held back until all of them are done."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.json import decode

from hfr_celery.store import keys
from hfr_celery.store.codec import Client, encode

Json = dict[str, Any]

_CHUNK = 500


class Draft:
    """Each step sees what the steps before it have changed. Stored records leave out their default values."""

    def __init__(self, pipe: Client) -> None:
        self._pipe = pipe
        self._values: dict[str, bytes] = {}
        self._hashes: dict[str, dict[str, bytes]] = {}
        self._deleted: set[str] = set()
        self._commands: list[tuple[Any, ...]] = []
        pipe.watch(keys.REVISION)  # stands for all runs, since watching many keys takes quadratic time

    def runs(self) -> Iterator[Json]:
        """Every run, to be changed in place inside the loop."""
        return self._records(self._names("hfr:run:*"))

    def records(self, pattern: str) -> Iterator[Any]:
        """The JSON values of the keys that match a glob or a plain name, to be changed in place inside the loop."""
        if names := self._names(pattern):
            self._pipe.watch(*names)
        return self._records(names)

    def hash(self, key: str) -> dict[str, bytes]:
        """A hash's fields, to be changed in place. One that does not exist is empty."""
        if key not in self._hashes:
            self._pipe.watch(key)
            stored = {} if key in self._deleted else self._pipe.hgetall(key)
            self._hashes[key] = {field.decode(): value for field, value in stored.items()}
        return self._hashes[key]

    def hash_records(self, key: str) -> Iterator[tuple[str, Any]]:
        """A hash's fields with their JSON values, which are to be changed in place inside the loop."""
        fields = self.hash(key)
        for field, raw in list(fields.items()):
            record = decode(raw)
            yield field, record
            if field in fields:
                fields[field] = encode(record)

    def read(self, command: Callable[[Client], Any]) -> Any:
        """For all else: any reading command, on the store as it was before the migration."""
        return command(self._pipe)

    def write(self, *command: Any) -> None:
        """For all else: any Redis command, which is run after the other changes."""
        self._commands.append(command)

    def delete(self, *names: str) -> None:
        self._deleted.update(names)
        for name in names:
            self._values.pop(name, None)
            self._hashes.pop(name, None)

    def commit(self, version: int) -> None:
        """Raises WatchError, having written nothing, if anything that was read has changed since."""
        pipe = self._pipe
        pipe.multi()
        for name in self._deleted | self._hashes.keys():
            pipe.unlink(name)
        for name, value in self._values.items():
            pipe.set(name, value, keepttl=True)
        for name, fields in self._hashes.items():
            if fields:
                pipe.hset(name, mapping=fields)
        for command in self._commands:
            pipe.execute_command(*command)
        pipe.set(keys.FORMAT, version).execute()

    def _names(self, pattern: str) -> list[str]:
        return sorted({name.decode() for name in self._pipe.scan_iter(pattern, count=10_000)})

    def _records(self, names: list[str]) -> Iterator[Any]:
        names = [name for name in names if name not in self._deleted]
        for start in range(0, len(names), _CHUNK):
            chunk = names[start : start + _CHUNK]
            for name, stored in zip(chunk, self._pipe.mget(chunk), strict=True):
                if raw := self._values.get(name, stored):
                    record = decode(raw)
                    yield record
                    if (changed := encode(record)) != raw:
                        self._values[name] = changed
