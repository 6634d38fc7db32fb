"""Replacing files so that no reader, and no crash, ever meets half of one."""

import itertools
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hfr_celery import wording


def replace(path: Path, content: Iterable[bytes]) -> None:
    """Only one process may be writing `path`. The draft's name is fixed so that crashes leave no pile of them."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def move_aside(paths: Sequence[Path]) -> None:
    """`data.csv` becomes `data.20270131-180000.csv`, by the time at which it was last written."""
    existing = [path.resolve() for path in paths if path.is_file()]
    if not existing:
        return
    stamp = f"{wording.local(existing[0].stat().st_mtime):%Y%m%d-%H%M%S}"
    for path in existing:
        names = (f"{path.stem}.{stamp}{f'-{n}' if n else ''}{path.suffix}" for n in itertools.count())
        path.rename(next(aside for aside in map(path.with_name, names) if not aside.exists()))
