import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from hfr_celery.errors import HfrError
from hfr_celery.store.archive import FORMAT_VERSION, Archive, Contents, LabUse

CAMPAIGN = Campaign("id", 1, 2, name="rls")


def contents(count, step_logs=None):
    runs = [
        Run(n, Spec("x", "job" * 100), 5, attempts=[Attempt(f"0{n}", 1)], campaign="rls") for n in range(1, count + 1)
    ]
    return Contents(CAMPAIGN, runs, {"key": b"{}"}, {"01 after": b'["a line"]'} if step_logs is None else step_logs)


def test_a_campaign_comes_back_whole_and_its_deletion_frees_the_disk(tmp_path):
    archive = Archive(tmp_path)
    assert (archive.listed(), archive.path.exists()) == ([], False)
    archive.put(contents(1000), LabUse(2))
    assert archive.contents(archive.named("rls").campaign) == contents(1000)
    assert (archive.run(archive.number_of("07")).number, archive.step_log(CAMPAIGN, "01", "after")[0]) == (
        7,
        ["a line"],
    )
    size = archive.path.stat().st_size
    archive.delete(CAMPAIGN)
    assert (archive.listed(), archive.run(7), archive.number_of("07")) == ([], None, None)
    assert archive.path.stat().st_size < size / 5


class Fatal(dict):
    """Kills once the runs are written, which are so many that SQLite has begun to change the file."""

    def items(self):
        yield os.kill(os.getpid(), signal.SIGKILL)


def die_while_writing(folder):
    Archive(folder).put(contents(10_000, Fatal()), LabUse(2))


def test_a_kill_in_mid_write_leaves_the_earlier_copy(tmp_path):
    archive = Archive(tmp_path)
    archive.put(contents(3), LabUse(2))
    writer = multiprocessing.get_context("spawn").Process(target=die_while_writing, args=(tmp_path,))
    writer.start()
    writer.join()
    assert (writer.exitcode, archive.path.stat().st_size > 10**6) == (-signal.SIGKILL, True)
    assert archive.contents(CAMPAIGN) == contents(3)


def test_a_newer_or_damaged_file_is_refused_by_name(tmp_path):
    archive = Archive(tmp_path)
    with closing(sqlite3.connect(archive.path)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(HfrError, match="upgrade HFR"):
        archive.put(contents(1), LabUse(2))
    archive.path.write_text("not a database " * 100)
    with pytest.raises(HfrError, match=r"campaigns\.db cannot be used"):
        archive.listed()
