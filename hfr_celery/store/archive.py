"""Finished campaigns, kept whole in an SQLite file. Each change is one transaction, so a crash leaves no half."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import field
from msgspec.structs import replace

from hfr_celery.core.forecast.usage import Stretch
from hfr_celery.core.model.campaigns import Campaign, Tally
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run
from hfr_celery.errors import HfrError
from hfr_celery.store.codec import decode, encode
from hfr_celery.store.step_logs import StepLog, decode_step_log, fields_of

FILE = "campaigns.db"
FORMAT_VERSION = 1  # of the tables, and of the records in them

_PATIENCE = 60  # seconds to wait for another writer
_TABLES = (
    "campaigns (id TEXT PRIMARY KEY, name TEXT NOT NULL, finished_at REAL NOT NULL, record BLOB, tally BLOB)",
    "runs (campaign TEXT NOT NULL, number INTEGER NOT NULL, record BLOB, PRIMARY KEY (number, campaign))",
    "run_ids (campaign TEXT NOT NULL, id TEXT NOT NULL, number INTEGER, PRIMARY KEY (id, campaign)) WITHOUT ROWID",
    "step_logs (campaign TEXT NOT NULL, field TEXT NOT NULL, record BLOB, PRIMARY KEY (campaign, field))",
    "programs (campaign TEXT NOT NULL, key TEXT NOT NULL, record BLOB, PRIMARY KEY (campaign, key))",
    "machine_use (campaign TEXT PRIMARY KEY, record BLOB)",
)
_INDEXES = ("runs_by_campaign ON runs (campaign, number)", "run_ids_by_campaign ON run_ids (campaign)")
_PARTS = ("runs", "run_ids", "step_logs", "programs", "machine_use")


class LabUse(Record):
    """What the lab's machines did from a campaign's start."""

    until: float
    lanes: dict[str, list[Stretch]] = field(default_factory=dict)  # by machine
    testbeds: dict[str, list[str]] = field(default_factory=dict)  # each machine's names at that time


class Contents(NamedTuple):
    """All that Redis holds of one campaign."""

    campaign: Campaign
    runs: list[Run]
    programs: dict[str, bytes]
    step_logs: dict[str, bytes]

    def stored_programs(self) -> list[dict[str, Any]]:
        return [decode(raw, dict[str, Any]) for raw in self.programs.values()]


class ArchiveEntry(NamedTuple):
    campaign: Campaign
    tally: Tally


class Archive:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / FILE

    def put(self, contents: Contents, use: LabUse) -> None:
        """Replaces an earlier copy."""
        campaign, runs = contents.campaign, contents.runs
        key, counts = campaign.id, encode(Tally.of(runs).by_node)
        with self._writing() as database:
            _remove(database, key)
            row = (key, campaign.name, campaign.finished_at, encode(campaign), counts)
            database.execute("INSERT INTO campaigns VALUES (?, ?, ?, ?, ?)", row)
            database.execute("INSERT INTO machine_use VALUES (?, ?)", (key, encode(use)))
            for table, rows in (
                ("runs", ((run.number, encode(run)) for run in runs)),
                ("run_ids", {run_id: run.number for run in runs for run_id in run.ids}.items()),
                ("step_logs", contents.step_logs.items()),
                ("programs", contents.programs.items()),
            ):
                database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", ((key, *row) for row in rows))

    def rename(self, campaign: Campaign, name: str) -> None:
        with self._writing() as database:
            row = (name, encode(replace(campaign, name=name)), campaign.id)
            database.execute("UPDATE campaigns SET name = ?, record = ? WHERE id = ?", row)

    def delete(self, campaign: Campaign) -> None:
        with self._writing() as database:
            _remove(database, campaign.id)

    def listed(self) -> list[ArchiveEntry]:
        """In the order in which they finished."""
        return self._listed("ORDER BY finished_at")

    def last(self) -> ArchiveEntry | None:
        return next(iter(self._listed("ORDER BY finished_at DESC LIMIT 1")), None)

    def named(self, name: str) -> ArchiveEntry | None:
        return next(iter(self._listed("WHERE name = ? ORDER BY finished_at DESC LIMIT 1", name)), None)

    def runs(self, campaign: Campaign) -> list[Run]:
        rows = self._rows("SELECT record FROM runs WHERE campaign = ? ORDER BY number", campaign.id)
        return [_run(raw, campaign.name) for (raw,) in rows]

    def run(self, number: int) -> Run | None:
        found = self._rows(
            "SELECT runs.record, name FROM runs JOIN campaigns ON id = campaign WHERE number = ? ORDER BY finished_at",
            number,
        )
        return _run(*found[-1]) if found else None

    def number_of(self, run_id: str) -> int | None:
        """The run that an hfr_id or a GitHub run id belongs to."""
        return next((int(number) for (number,) in self._rows("SELECT number FROM run_ids WHERE id = ?", run_id)), None)

    def campaigns_of(self, numbers: Sequence[int]) -> list[str]:
        """The names of those that have any of these runs."""
        query = (
            "SELECT DISTINCT name FROM runs JOIN campaigns ON id = campaign "
            "WHERE number IN (SELECT value FROM json_each(?))"
        )
        return [name for (name,) in self._rows(query, encode(numbers).decode())] if numbers else []

    def last_number(self) -> int:
        return next((int(number or 0) for (number,) in self._rows("SELECT max(number) FROM runs")), 0)

    def step_log(self, campaign: Campaign, hfr_id: str, stage: str) -> StepLog:
        fields = fields_of(hfr_id, stage)
        query = "SELECT field, record FROM step_logs WHERE campaign = ? AND field IN (?, ?)"
        return decode_step_log(*map(dict(self._rows(query, campaign.id, *fields)).get, fields))

    def machine_use(self, campaign: Campaign) -> LabUse:
        found = self._rows("SELECT record FROM machine_use WHERE campaign = ?", campaign.id)
        return decode(found[0][0], LabUse) if found else LabUse(campaign.started_at)

    def contents(self, campaign: Campaign) -> Contents:
        programs = self._rows("SELECT key, record FROM programs WHERE campaign = ?", campaign.id)
        step_logs = self._rows("SELECT field, record FROM step_logs WHERE campaign = ?", campaign.id)
        return Contents(campaign, self.runs(campaign), dict(programs), dict(step_logs))

    def _listed(self, clause: str, *values: object) -> list[ArchiveEntry]:
        return [
            ArchiveEntry(decode(record, Campaign), Tally.from_counts(decode(counts, dict[str, dict[str, int]])))
            for record, counts in self._rows(f"SELECT record, tally FROM campaigns {clause}", *values)
        ]

    def _rows(self, query: str, *values: object) -> list[Any]:
        """Reading makes no file."""
        if not self.path.exists():
            return []
        with self._open() as (database, version):
            return database.execute(query, values).fetchall() if version else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._open(create=True) as (database, version):
            if not version:
                database.execute("PRAGMA auto_vacuum = FULL")  # so that deleting a campaign frees its disk space
            database.execute("BEGIN IMMEDIATE")
            for statement in _schema() if not version else ():
                database.execute(statement)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _open(self, *, create: bool = False) -> Iterator[tuple[sqlite3.Connection, int]]:
        """The connection, and the format's version; 0 while there are no tables."""
        try:
            if create:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_PATIENCE, isolation_level=None)) as database:
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                    known = f"this HFR knows only up to {FORMAT_VERSION}"
                    raise HfrError(f"{self.path} is in format {version}, and {known}; upgrade HFR")
                yield database, version
        except (sqlite3.Error, OSError) as error:
            raise HfrError(f"the kept campaigns in {self.path} cannot be used: {error}") from None


def _schema() -> Iterable[str]:
    yield from (f"CREATE TABLE IF NOT EXISTS {table}" for table in _TABLES)
    yield from (f"CREATE INDEX IF NOT EXISTS {index}" for index in _INDEXES)
    yield f"PRAGMA user_version = {FORMAT_VERSION}"


def _remove(database: sqlite3.Connection, key: str) -> None:
    database.execute("DELETE FROM campaigns WHERE id = ?", (key,))
    for table in _PARTS:
        database.execute(f"DELETE FROM {table} WHERE campaign = ?", (key,))


def _run(raw: bytes, campaign: str) -> Run:
    run = decode(raw, Run)
    run.campaign = campaign  # it may have been renamed
    return run
