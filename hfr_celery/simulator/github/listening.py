"""Runs an HTTP server on the lab's loop."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp


@asynccontextmanager
async def listening(app: ASGIApp, address: str, port: int) -> AsyncIterator[int]:
    """Yields the port."""
    listener = socket.create_server((address, port), backlog=1024)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each body trails its headers by 40 ms
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        date_header=False,  # uvicorn's own is up to a second old
        timeout_keep_alive=3600,  # closing an idle connection can race with a request: a fault nobody asked for
    )
    server = uvicorn.Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        await running
