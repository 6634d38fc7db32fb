"""One SSH command, run in real bash."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import asyncssh

RESERVATION_DIR = b"/tmp/reservation_dir"
_CHUNK = 2**16


async def run_command(
    channel: asyncssh.SSHServerProcess[bytes], reservation_dir: Path, on_output: Callable[[], None]
) -> int:
    """Serve `channel` until its command ends or it closes, with `reservation_dir` standing in for the lab's path."""
    stand_in = bytes(reservation_dir)
    command = (channel.command or "exec bash").encode().replace(RESERVATION_DIR, stand_in)
    shell = await asyncio.create_subprocess_exec(
        *("bash", "--norc", "-c", command),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        cwd=reservation_dir.parent,
        env={"PATH": os.environ["PATH"], "HOME": str(reservation_dir.parent)},
        start_new_session=True,
    )
    assert shell.stdin is not None
    assert shell.stdout is not None
    assert shell.stderr is not None
    feeding = asyncio.create_task(_feed(channel.stdin, shell.stdin, stand_in))
    closed = asyncio.create_task(channel.wait_closed())
    closed.add_done_callback(lambda _: _kill_group(shell))
    try:
        await asyncio.gather(
            _report(shell.stdout, channel.stdout, stand_in, on_output),
            _report(shell.stderr, channel.stderr, stand_in, on_output),
        )
        status = await shell.wait()
    finally:
        feeding.cancel()
        closed.cancel()
    return status if status >= 0 else 128 - status


def _kill_group(shell: Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)


async def _feed(client: asyncssh.SSHReader[bytes], shell: asyncio.StreamWriter, stand_in: bytes) -> None:
    with suppress(OSError, asyncssh.Error, asyncssh.SignalReceived):
        while chunk := await client.read(_CHUNK):
            shell.write(chunk.replace(RESERVATION_DIR, stand_in))
            await shell.drain()
    shell.close()


async def _report(
    shell: asyncio.StreamReader, client: asyncssh.SSHWriter[bytes], stand_in: bytes, on_output: Callable[[], None]
) -> None:
    # Reads on after the client has gone: a process counts as ended only when its pipes are empty.
    while chunk := await shell.read(_CHUNK):
        on_output()  # a shell that stays open may have changed the reservation
        with suppress(OSError, asyncssh.Error):
            client.write(chunk.replace(stand_in, RESERVATION_DIR))
            await client.drain()
