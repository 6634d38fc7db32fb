"""The board on a thread of the test's process, and a client for it."""

import socket
import threading
from contextlib import contextmanager

import requests
import uvicorn

from hfr_celery.web.app import make_app
from hfr_celery.web.board import Board

TOKEN = "board-token"
WITH_TOKEN = {"Authorization": f"Bearer {TOKEN}"}


class Client(requests.Session):
    def __init__(self, port):
        super().__init__()
        self.trust_env, self.url = False, f"http://127.0.0.1:{port}"

    def request(self, method, path, **options):
        return super().request(method, self.url + path, timeout=30, **options)

    def read(self, path, **query):
        answer = self.get(path, params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def change(self, path, method="POST", **body):
        return self.request(method, path, headers=WITH_TOKEN, json=body or None)


@contextmanager
def serving(context, *, on_loopback=True):
    """Gives a client."""
    app = make_app(Board(context), TOKEN, on_loopback=on_loopback)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener, Client(listener.getsockname()[1]) as client:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()
