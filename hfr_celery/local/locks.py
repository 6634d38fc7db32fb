"""File locks, which end with their holder however it dies."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from hfr_celery.errors import HfrError


def try_lock(path: Path) -> BinaryIO | None:
    """An open file that holds the lock until every process has closed it; None if somebody else has the lock."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise HfrError(f"cannot use the state folder {path.parent}: {error.strerror}") from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
