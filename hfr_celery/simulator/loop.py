"""The one thread on which the lab's state changes, so that nothing in it needs a lock."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar

LOOPBACK = "127.0.0.1"

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class LoopThread:
    """An asyncio loop in the background, which keeps `services` open from `start` to `stop`."""

    def __init__(self, services: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        self._services = services
        self._started: Future[asyncio.AbstractEventLoop] = Future()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), name="simulated-lab", daemon=True)

    def start(self) -> None:
        self._thread.start()
        if error := self._started.exception():
            self._thread.join()
            raise error

    def stop(self) -> None:
        self._started.result().call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def call(self, function: Callable[[], Result]) -> Result:
        """Run `function` on the loop and wait for it."""
        if threading.current_thread() is self._thread:
            return function()
        if not self._thread.is_alive():
            raise RuntimeError("the lab is not running: use it inside `with Lab(...)`")

        async def run() -> Result:
            return function()

        return asyncio.run_coroutine_threadsafe(run(), self._started.result()).result()

    async def _serve(self) -> None:
        try:
            async with self._services():
                self._started.set_result(asyncio.get_running_loop())
                await self._stopping.wait()
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)


class _LivesOnLoop(Protocol):
    _loop: LoopThread


Owner = TypeVar("Owner", bound=_LivesOnLoop)


def on_loop(
    method: Callable[Concatenate[Owner, Parameters], Result],
) -> Callable[Concatenate[Owner, Parameters], Result]:
    """Make a method callable from any thread. It has taken effect when it returns."""

    @wraps(method)
    def call(self: Owner, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self._loop.call(lambda: method(self, *args, **kwargs))

    return call
