"""The board's process."""

import asyncio
import os
import socket
import sys
import time
from contextlib import suppress

import uvicorn
from redis import RedisError

from hfr_celery.config import credentials
from hfr_celery.config.environment import Environment
from hfr_celery.errors import HfrError, InputError
from hfr_celery.service.campaigns import finishing
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.connection import Store
from hfr_celery.web.app import make_app
from hfr_celery.web.board import Board
from hfr_celery.web.guard import is_loopback

# A request waits this long after each of its calls to Redis while another thread works out the forecast.
_THREAD_TURN = 0.0002
_SECONDS_TO_STOP = 1
_PAGE_SILENCE = 8  # seconds after which a page that asks every two is taken to be closed, or to have all it needs
_LONGEST_FAREWELL = 15  # less than the supervisor waits


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, board: Board) -> None:
        super().__init__(config)
        self._board = board

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """`hfr run` stops as soon as its campaign ends. Pages that are open get the time to show that end."""
        board, latest = self._board, time.monotonic() + _LONGEST_FAREWELL
        with suppress(RedisError):
            while (left := min(board.end_awaited_at + _PAGE_SILENCE, latest) - time.monotonic()) > 0:
                if not finishing.is_finished(board.store):
                    break
                await asyncio.sleep(left)
        await super().shutdown(sockets)


def serve() -> None:
    host, environment = os.environ.get("HFR_BOARD_HOST") or "127.0.0.1", Environment.read()
    token = credentials.credential(environment, credentials.API_TOKEN)
    board = Board(ServiceContext(environment, Store(environment.store_url)))
    with _listen(host, os.environ.get("HFR_BOARD_PORT") or "8080") as listener:
        with suppress(RedisError):  # every request says so until it is back
            board.store.check_format()
            board.run_cache.runs()
        sys.setswitchinterval(_THREAD_TURN)
        app = make_app(board, token, on_loopback=is_loopback(listener.getsockname()[0]))
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_STOP,
        )
        _Server(config, board).run([listener])


def _listen(host: str, port: str) -> socket.socket:
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"HFR_BOARD_PORT must be a number from 1 to 65535, not '{port}'")
    try:
        listener = socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HfrError(f"the board cannot listen on {host}:{port} ({error.strerror})") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits for an ACK
    return listener
