"""A small program that runs an execution's commands, and ends all that they started even if the worker cannot.

It forks one keeper for each command. A keeper adopts the command's orphans, so that no daemon escapes it, and ends
them all when the worker says so, when the worker is gone, or when the lease lapses because the worker is frozen.
The program imports nothing of HFR, so that it starts quickly.

    worker to keeper    (command, folder, environment, grace, end of the lease), then each later end; None means "stop"
    keeper to worker    (report, value); the connection closes when no process is left
"""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

NOT_STARTED, EXITED, LAPSED, SURVIVORS = "not started", "exited", "lapsed", "survivors"
KILLING_SECONDS = 2.0  # after that, what is left belongs to another user or hangs in the kernel

_PR_SET_CHILD_SUBREAPER = 36
_LONGEST_POLL, _KILL_INTERVAL = 3600, 0.02


def serve() -> None:
    """Each request on standard input carries a connection, and the command's input and output."""
    requests = socket.socket(fileno=0)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # commands would inherit SIG_IGN
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _Keeper(Connection(descriptors[0])).keep(*descriptors[1:])
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


class _Keeper:
    def __init__(self, worker: Connection) -> None:
        self._worker, self._sending = worker, threading.Lock()

    def keep(self, stdin: int, stdout: int) -> None:
        command, folder, environment, grace, until = self._worker.recv()
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        try:
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=stdin, stdout=stdout, stderr=stdout, process_group=0
            )
        except (OSError, ValueError) as error:
            self._report(NOT_STARTED, str(error))
            return
        os.close(stdin)
        os.close(stdout)
        threading.Thread(target=self._reap, args=[process.pid], daemon=True).start()
        self._wait_for_stop(until)
        _signal_all(process.pid, signal.SIGTERM)
        time.sleep(grace)  # `_reap` ends this process as soon as nothing is left
        give_up_at = time.monotonic() + KILLING_SECONDS
        while time.monotonic() < give_up_at:
            _signal_all(process.pid, signal.SIGKILL)
            time.sleep(_KILL_INTERVAL)
        self._report(SURVIVORS, sorted(_descendants()))

    def _wait_for_stop(self, until: float | None) -> None:
        with suppress(EOFError, OSError):
            while until is not None:
                if self._worker.poll(max(0, min(until - time.monotonic(), _LONGEST_POLL))):
                    until = self._worker.recv()
                elif time.monotonic() >= until:
                    self._report(LAPSED, None)
                    return

    def _reap(self, command: int) -> None:
        with suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == command:
                    self._report(EXITED, os.waitstatus_to_exitcode(status))
        with suppress(OSError):  # only Linux lets a process adopt orphans; elsewhere the group has to do
            while sys.platform != "linux":
                os.killpg(command, 0)
                time.sleep(10 * _KILL_INTERVAL)
        os._exit(0)

    def _report(self, report: str, value: object) -> None:
        with self._sending, suppress(OSError):
            self._worker.send((report, value))


def _signal_all(command: int, number: int) -> None:
    """By groups, so that a process that is just being forked is not missed, and none gets the signal twice."""
    for group in set(_descendants().values()) if sys.platform == "linux" else {command}:
        with suppress(OSError):
            os.killpg(group, number)


def _descendants() -> dict[int, int]:
    """The process group of each, by its id."""
    children: dict[int, dict[int, int]] = defaultdict(dict)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            _, parent, group, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(parent)][int(folder.name)] = int(group)
    found: dict[int, int] = {}
    parents = [os.getpid()]
    while parents:
        generation = children.pop(parents.pop(), {})
        found |= generation
        parents += generation
    return found


if __name__ == "__main__":
    serve()
