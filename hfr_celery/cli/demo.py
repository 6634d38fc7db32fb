"""`hfr demo`."""

import os
import socket
import sys
import tempfile
from pathlib import Path

import click

from hfr_celery.cli.output import say

_USUAL_PORT = 8080


@click.command()
@click.option(
    "--keep-board/--no-keep-board", default=None, help="Stay after the end, until Ctrl-C. On a terminal it does."
)
def demo_command(keep_board: bool | None) -> None:
    """Run the whole product on a simulated lab, in about 30 seconds.

    It needs no configuration, and contacts nothing beyond this host.

    \b
    Examples:
      hfr demo
      hfr demo --no-keep-board
    """
    from hfr_celery.cli import session
    from hfr_celery.demo.scene import STORY, demo_lab
    from hfr_celery.local.redis_programs import find_program

    find_program()
    if keep_board is None:
        keep_board = sys.stdin.isatty() and sys.stdout.isatty()
    folder = Path(tempfile.mkdtemp(prefix="hfr-demo-"))
    # The user's own settings must not lead the demo to a real Redis, GitHub or notifier.
    for name in [name for name in os.environ if name.startswith(("HFR_", "GITHUB_", "PATH_CONFIG", "PATH_OPER"))]:
        del os.environ[name]
    os.chdir(folder)
    say(STORY)
    with demo_lab(folder) as lab:
        os.environ.update(lab.environment, no_proxy="127.0.0.1")
        exit_code = session.run_plan(None, {}, new=False, yes=False, port=_free_port(), keep_board=keep_board)
    say(f"\nTo look around: cd {folder}, then `hfr runs`, `hfr show 1` or `hfr report`.")
    sys.exit(exit_code)


def _free_port() -> int:
    try:
        server = socket.create_server(("127.0.0.1", _USUAL_PORT))
    except OSError:
        server = socket.create_server(("127.0.0.1", 0))
    with server:
        return int(server.getsockname()[1])
