"""The private Redis's files and programs."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from hfr_celery.config.environment import Environment
from hfr_celery.errors import HfrError
from hfr_celery.local import private_redis, redis_files
from hfr_celery.local.access import open_context
from hfr_celery.local.redis_programs import find_program
from hfr_celery.processes import ProcessGroup
from tests.waiting import wait_until


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("HFR_REDIS_URL", raising=False)
    monkeypatch.setenv("HFR_STATE_DIR", str(tmp_path / "state"))
    return private_redis.data_folder(Environment.read())


@pytest.fixture
def put_first(tmp_path, monkeypatch):
    """Puts a server on the search path that names its version, and cannot open any state."""

    def put(version):
        (program := tmp_path / "redis-server").write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo "Redis server v={version} bits=64" && exit\n'
            'echo "1:M 04 Jan 2027 10:00:00.000 # Can\'t handle RDB format version 14"; exit 1\n'
        )
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return put


@contextmanager
def notices():
    with open_context(create=True) as context:
        yield context.store.notices


def write_with_snapshot():
    """As HFR 0.1 did."""
    environment = Environment.read()
    command = [*private_redis.command(environment, environment.private_socket), "--aof-use-rdb-preamble", "yes"]
    server = ProcessGroup(command, stdout=subprocess.DEVNULL)
    wait_until(lambda: private_redis.answers(environment.private_socket))
    with notices() as stored:
        stored.set_problem("a", "kept")
    server.stop(grace=30)


@pytest.mark.parametrize("torn", [b"", b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\nhal", b"*1\r\n$5\r\nMULTI\r\n*2\r"])
def test_zeros_after_the_last_write_are_cut_off_and_a_copy_is_kept(folder, torn):
    with notices() as stored:
        stored.set_problem("a", "kept")
    [file] = folder.glob("appendonlydir/*.incr.aof")
    file.write_bytes(damaged := file.read_bytes() + torn + bytes(100_000))
    with notices() as stored:
        assert stored.problems() == {"a": "kept"}
    assert [copy.read_bytes() for copy in folder.glob("damaged-*")] == [damaged]


def test_new_state_has_no_snapshot_and_nothing_to_mend(folder):
    with notices():
        pass
    assert not redis_files.has_snapshot(folder)
    assert redis_files.cut_zeros(folder) is None


def test_a_snapshot_is_converted_by_whichever_server_can_read_it(folder, put_first, monkeypatch):
    write_with_snapshot()
    assert redis_files.has_snapshot(folder)
    with monkeypatch.context() as patch, open(os.devnull) as lock:  # noqa: PTH123
        patch.setenv("PATH", os.environ["PATH"])
        put_first("7.0.15")
        private_redis.prepare(Environment.read(), lock.fileno())
    assert not redis_files.has_snapshot(folder)
    with notices() as stored:
        assert stored.problems() == {"a": "kept"}


def test_a_snapshot_that_no_server_can_read_is_explained(folder, put_first, tmp_path, monkeypatch):
    write_with_snapshot()
    put_first("7.0.15")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    with pytest.raises(HfrError, match=r"start: Can't handle RDB format version 14\n.*a later Redis"), notices():
        pass


def test_a_server_that_is_too_old_is_passed_over_or_named(put_first, tmp_path, monkeypatch):
    usable = find_program()
    put_first("6.0.16")
    assert find_program() == usable
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    with pytest.raises(HfrError, match=r"Redis 7\.0 or later.*\(6\.0\.16\)"):
        find_program()
