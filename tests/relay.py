"""A TCP relay to a Redis, with which a test cuts one process off while the others go on."""

import socket
import threading
from contextlib import suppress
from urllib.parse import unquote, urlsplit


class Relay:
    def __init__(self, socket_url):
        self._path = unquote(urlsplit(socket_url).path)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = [self._listener]
        self._passing = threading.Event()
        self.resume()
        threading.Thread(target=self._accept, daemon=True).start()

    def stall(self):
        """As in a partition: no bytes pass, and no connection closes."""
        self._passing.clear()

    def resume(self):
        self._passing.set()

    def close(self):
        self.resume()
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                self._sockets += [client, server]
                server.connect(self._path)
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(2**16)) and self._passing.wait():
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
