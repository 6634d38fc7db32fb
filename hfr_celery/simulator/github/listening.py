"""Runs an HTTP server on the lab's loop."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp


@asynccontextmanager
async def listening(
    app: ASGIApp, address: str, port: int, closing: asyncio.Event, certificate: Path | None = None
) -> AsyncIterator[int]:
    """Yields the port. Servers that share `closing` stop together, as each takes a while to."""
    listener = socket.create_server((address, port), backlog=1024)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each body trails its headers by 40 ms
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        ssl_certfile=certificate,
        timeout_graceful_shutdown=1 if certificate else None,  # or it waits for idle clients to end their TLS
        log_config=None,
        access_log=False,
        date_header=False,  # uvicorn's own is up to a second old
        timeout_keep_alive=3600,  # closing an idle connection can race with a request: a fault nobody asked for
    )
    server = uvicorn.Server(config)
    running = asyncio.create_task(server.serve([listener]))
    stopping = asyncio.create_task(closing.wait())
    stopping.add_done_callback(lambda _: setattr(server, "should_exit", True))
    try:
        yield listener.getsockname()[1]
    finally:
        closing.set()
        await running
