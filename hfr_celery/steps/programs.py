"""Runs a program on this host for a step."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from hfr_celery.config.settings import LogLevel
from hfr_celery.steps.base import POLL_SECONDS
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import SoftError
from hfr_celery.steps.keepers import KeptProgram
from hfr_celery.steps.output import LineBuffer

_LAST_READS = 16  # empties the largest pipe, and ends even if something in the background keeps writing


def run_program(
    context: Context,
    command: Sequence[str],
    folder: str,
    take: Callable[[str], None],
    watch: Callable[[], None],
    given: str = "",
) -> int:
    """Run `command` in `folder` with `given` as its input, give `take` its output, and return its exit code.

    `watch` is called all the while, and stops the program by raising. What the program leaves running in the
    background, such as a server for later steps, lasts until the last step has ended.
    """
    execution = context.execution
    program = KeptProgram(execution.keepers, context.job.lease)
    with ExitStack() as cleanup:
        cleanup.callback(_stop, context, program)
        program.start(command, folder, execution.environment, given.encode(errors="replace"))
        with closing(LineBuffer(take)) as lines:
            while program.exit_code is None and program.has_processes:
                watch()
                lines.feed(program.read(POLL_SECONDS))
            for _ in range(_LAST_READS):
                if not (data := program.read(0)):
                    break
                lines.feed(data)
        if program.exit_code is None:
            raise SoftError("the process that watched over the command has been killed")
        if program.has_processes:
            execution.in_background(functools.partial(_outlast, context, program, cleanup.pop_all()))
        return program.exit_code


def _outlast(context: Context, program: KeptProgram, cleanup: ExitStack) -> None:
    with cleanup:
        while program.has_processes and not context.execution.ended.is_set():
            program.read(POLL_SECONDS)  # a full pipe would block the processes


def _stop(context: Context, program: KeptProgram) -> None:
    program.stop()
    if program.survivors:
        pids = ", ".join(map(str, program.survivors))
        context.execution.logbook.write(
            LogLevel.ERROR, context.label, f"HFR may not end these processes, which go on: {pids}"
        )
