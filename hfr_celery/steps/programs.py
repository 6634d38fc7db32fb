"""Runs a program on this host for a step."""

import functools
import os
import selectors
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress

from hfr_celery.processes import ProcessGroup
from hfr_celery.steps.base import POLL_SECONDS
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError
from hfr_celery.steps.output import CHUNK, LineBuffer

GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL
_LAST_READS = 16  # empties the largest pipe, and ends even if something in the background keeps writing


def run_program(
    context: Context, command: Sequence[str], folder: str, take: Callable[[str], None], watch: Callable[[], None]
) -> int:
    """Run `command` in `folder`, give `take` its output, and return its exit code.

    `watch` is called all the while, and stops the program by raising. What the program leaves running in the
    background, such as a server for later steps, lasts until the last step has ended.
    """
    with ExitStack() as cleanup:
        program = cleanup.enter_context(closing(_Program(command, folder, context.execution.environment)))
        with closing(LineBuffer(take)) as lines:
            while (code := program.group.process.poll()) is None:
                watch()
                lines.feed(program.read(POLL_SECONDS))
            for _ in range(_LAST_READS):
                lines.feed(program.read(0))
        if program.has_descendants():
            context.execution.in_background(
                functools.partial(_outlast, program, context.execution.ended, cleanup.pop_all())
            )
        return code


def _outlast(program: "_Program", ended: threading.Event, cleanup: ExitStack) -> None:
    with cleanup:
        while program.has_descendants() and not ended.is_set():
            program.read(POLL_SECONDS)  # a full pipe would block them


class _Program:
    def __init__(self, command: Sequence[str], folder: str, environment: Mapping[str, str]) -> None:
        # Every descendant inherits one end of this pipe, so the other end tells when the last of them is gone.
        self._lifeline, inherited = os.pipe()
        try:
            self.group = ProcessGroup(
                command,
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[inherited],
            )
        except (OSError, ValueError) as error:
            os.close(self._lifeline)
            raise AbortError(f"cannot start the program: {error}") from None
        finally:
            os.close(inherited)
        assert self.group.process.stdout
        self._output = self.group.process.stdout

    def read(self, seconds: float) -> bytes:
        """What arrives within `seconds`; it may be nothing."""
        if not _readable(self._output.fileno(), seconds):
            return b""
        if data := os.read(self._output.fileno(), CHUNK):
            return data
        # The output is closed, so it is always readable. Something else must do the waiting.
        if self.group.process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                self.group.process.wait(seconds)
        else:
            _readable(self._lifeline, seconds)
        return b""

    def has_descendants(self) -> bool:
        return not _readable(self._lifeline, 0)

    def close(self) -> None:
        self.group.terminate()
        _readable(self._lifeline, GRACE_SECONDS)  # the grace is for the descendants too
        self.group.reap(POLL_SECONDS)
        self._output.close()
        os.close(self._lifeline)


def _readable(descriptor: int, seconds: float) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(seconds))
