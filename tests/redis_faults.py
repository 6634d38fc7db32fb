"""A Redis whose clock can be set, and a way to it that can be cut."""

import select
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.redis_server import RedisServer

HOUR = 3600
_LIBRARY = Path(__file__).parents[1] / ".tools" / "libfaketime.so"


class RedisWithClock(RedisServer):
    """Only this process's wall clock is set. Its monotonic clock is left alone."""

    def __init__(self):
        if sys.platform != "linux":
            pytest.skip("a process's clock is set with libfaketime, on Linux")
        assert _LIBRARY.exists(), "`make dev` installs libfaketime"
        self._offset = 0
        super().__init__()

    def start(self):
        self.step_clock(0)
        self.variables |= {
            "LD_PRELOAD": str(_LIBRARY),
            "FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        super().start()

    def step_clock(self, seconds):
        self._offset += seconds
        (draft := self.folder / "clock.new").write_text(f"{self._offset:+}")
        draft.replace(self.folder / "clock")


class Cable:
    """A TCP way to a Redis's socket. While it is cut, nothing passes and nobody is told."""

    def __init__(self, target):
        self._target, self._is_whole = str(target), threading.Event()
        self._is_whole.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_whole.clear()

    def mend(self):
        self._is_whole.set()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.mend()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(self._target)
            while True:
                for source in select.select([client, server], [], [])[0]:
                    self._is_whole.wait()
                    if not (data := source.recv(2**16)):
                        return
                    (server if source is client else client).sendall(data)
