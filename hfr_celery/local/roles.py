"""How each role runs, for `hfr run`, compose and systemd alike."""

import os
import random
import socket
import sys
from contextlib import suppress

from hfr_celery.queues import WORKER_QUEUES, Role


def command(role: Role) -> list[str]:
    # -P keeps a stray file in the current folder from being imported in place of a library.
    return [sys.executable, "-P", "-m", "hfr_celery", "role", role]


def become(role: Role) -> int:
    """Run the role in this process, and return its exit code. Celery's own command would take a second longer."""
    if role is Role.FLOWER:
        from hfr_celery.local import flower

        flower.main()
    if role is Role.BOARD:
        from hfr_celery.web.server import serve

        serve()
        return 0
    from hfr_celery.celery import app

    if role is Role.BEAT:
        app.Beat(quiet=True).run()
        return 0
    if role is Role.CONTROL:
        _stay_on_one_core()
    worker = app.Worker(
        # The process id keeps names apart when several workers of a role share a host.
        hostname=f"{role}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue.value for queue in WORKER_QUEUES[role]],
        without_mingle=True,
        without_gossip=True,
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _stay_on_one_core() -> None:
    """Python runs one thread at a time, and passing that turn between cores costs a quarter of a burst's time."""
    if sys.platform == "linux":
        with suppress(PermissionError):  # a sandbox may forbid it
            os.sched_setaffinity(0, [random.choice(list(os.sched_getaffinity(0)))])
