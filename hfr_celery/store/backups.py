"""A copy, in the state folder, of the campaigns under way and of what the operator has decided.

Its lines are the stamp, then each campaign with a line for each of its runs, and after an empty one the decisions.
"""

import hashlib
import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import DecodeError

from hfr_celery.config.environment import Environment
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.records import Record
from hfr_celery.store import keys
from hfr_celery.store.campaigns import campaigns_in
from hfr_celery.store.codec import Client, decode, encode, in_chunks, text_hash

_STRINGS = (keys.INSTALLATION, keys.WAITING_HOLDS)
_HASHES = (keys.HOLDS, keys.HOST_KEYS, keys.BLOCKS, keys.ROUTES, keys.DELETED)
_SETS = (keys.ACCEPTED_HOSTS, keys.KEPT)
_CHUNK = 500  # runs a request; small enough that Redis stays free for a hand-over


class Stamp(Record):
    """A backup's first line, which tells whether Redis is behind it."""

    format: int
    installation: str
    revision: int
    made_at: float
    last_number: int = 0  # of any run so far


class SavedCampaign(Record):
    campaign: Campaign
    programs: dict[str, str]
    run_count: int


class Decisions(Record):
    """By their keys in Redis."""

    strings: dict[str, str]
    hashes: dict[str, dict[str, str]]
    sets: dict[str, list[str]]


class Backup(NamedTuple):
    campaigns: list[tuple[SavedCampaign, list[bytes]]]  # the runs are undecoded, so a broken one spoils no other
    decisions: Decisions


class MissingRecordError(Exception):
    """A run that an index names has no record."""


class GoneBackError(Exception):
    """Redis is behind a backup, which must then not be replaced."""


class BackupFile:
    def __init__(self, environment: Environment) -> None:
        """Each Redis has its own, since several may be used from one folder."""
        url = urlsplit(environment.redis_url)
        database = [part for part in url.query.split("&") if part.startswith("db=")]
        address = f"{url.hostname} {url.port} {url.path} {database}" if environment.redis_url else ""
        name = hashlib.sha256(address.encode()).hexdigest()[:12] if address else "private"
        self.path: Path = environment.state_dir / "backups" / f"{name}.jsonl"

    def stamp(self) -> Stamp | None:
        """None if there is no backup that this HFR can read."""
        with suppress(OSError, DecodeError), self.path.open("rb") as file:
            stamp = decode(file.readline(), Stamp)
            return stamp if stamp.format == keys.FORMAT_VERSION else None
        return None

    def read(self) -> Backup | None:
        if not self.stamp():
            return None
        with suppress(OSError, DecodeError), self.path.open("rb") as file:
            file.readline()
            heads = (decode(line, SavedCampaign) for line in iter(file.readline, b"\n"))
            campaigns = [(saved, list(itertools.islice(file, saved.run_count))) for saved in heads]
            return Backup(campaigns, decode(file.readline(), Decisions))
        return None


class Backups:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def stamp(self, now: float) -> Stamp:
        installation, revision, serial = self._redis.mget(keys.INSTALLATION, keys.REVISION, keys.SERIAL)
        return Stamp(keys.FORMAT_VERSION, (installation or b"").decode(), int(revision or 0), now, int(serial or 0))

    def count_change(self) -> int:
        """Gives a new revision, so that a Redis is behind a backup even if it has lost no more than a hold."""
        return int(self._redis.incr(keys.REVISION))

    def is_behind(self, stamp: Stamp) -> bool:
        own = self.stamp(0)
        return own.installation != stamp.installation or own.revision < stamp.revision

    def lines(self, stamp: Stamp, earlier: Stamp | None) -> Iterator[bytes]:
        """Of the backup that is to replace the `earlier`. Each run is as it was at some moment after the stamp."""
        redis = self._redis
        yield _line(stamp)
        for campaign in campaigns_in(redis.hgetall(keys.CAMPAIGNS)):
            if not campaign.is_over:
                yield from self._lines_of(campaign)
        yield b"\n"
        yield _line(
            Decisions(
                {key: value.decode() for key, value in zip(_STRINGS, redis.mget(_STRINGS), strict=True) if value},
                {key: text_hash(redis.hgetall(key)) for key in _HASHES},
                {key: [member.decode() for member in redis.smembers(key)] for key in _SETS},
            )
        )
        # Checked last, as Redis can go back at any moment.
        if not stamp.installation or any(map(self.is_behind, filter(None, (earlier, stamp)))):
            raise GoneBackError

    def _lines_of(self, campaign: Campaign) -> Iterator[bytes]:
        numbers = self._redis.zrange(keys.runs(campaign.name), 0, -1)
        yield _line(SavedCampaign(campaign, text_hash(self._redis.hgetall(keys.programs(campaign.name))), len(numbers)))
        for chunk in in_chunks(numbers, _CHUNK):
            records = self._redis.mget([keys.run(int(number)) for number in chunk])
            if not all(records):
                raise MissingRecordError
            yield b"\n".join([raw.replace(b"\n", b" ") for raw in records]) + b"\n"  # only a broken one has any


def _line(record: Record) -> bytes:
    return encode(record) + b"\n"
