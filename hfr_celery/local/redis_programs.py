"""Finding a Redis server program that is new enough."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from hfr_celery.errors import HfrError
from hfr_celery.store.server import LEAST_VERSION_TEXT, is_new_enough

_HOW_TO_GET = """Get one with any of:
  conda install -c conda-forge redis-server
  sudo apt-get install redis-server    (on Debian 12, Ubuntu 24.04 or later)
  sudo dnf install valkey
  brew install redis
or set HFR_REDIS_URL to one that is running."""


def usable_programs() -> Iterator[str]:
    """In the order of the search path, and then those beside HFR's Python."""
    return (program for program, version in _installed() if is_new_enough(version))


def find_program() -> str:
    if program := next(usable_programs(), None):
        return program
    too_old = ", ".join(f"{program} ({version})" for program, version in _installed())
    found = f"only {too_old}" if too_old else "neither redis-server nor valkey-server"
    raise HfrError(f"HFR needs {LEAST_VERSION_TEXT}, and found {found}. {_HOW_TO_GET}")


def _installed() -> Iterator[tuple[str, str]]:
    folders = dict.fromkeys([*os.get_exec_path(), str(Path(sys.executable).parent)])
    for folder in folders:
        for program in filter(None, (shutil.which(name, path=folder) for name in ("redis-server", "valkey-server"))):
            if version := _version(program):
                yield program, version


def _version(program: str) -> str | None:
    try:
        printed = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    except OSError:
        return None
    return match[1] if (match := re.search(r"v=(\d+\.\d+\.\d+)", printed)) else None
