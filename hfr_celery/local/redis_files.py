"""The private Redis's files: what must be mended before a server can open them."""

import os
import shutil
import time
from pathlib import Path

_BLOCK = 2**16
_SNAPSHOT_STARTS = (b"REDIS", b"VALKEY")


def cut_zeros(folder: Path) -> str | None:
    """A power cut can leave zeros in place of the last writes, and Redis then refuses the whole file.

    A sound file ends with a line break. Redis drops by itself the half command that may come before the zeros.
    Returns what was done, if anything.
    """
    for file in _logs(folder)[-1:]:
        size, sound = file.stat().st_size, _length_without_zeros(file)
        if sound < size:
            copy = folder / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{file.name}"
            shutil.copyfile(file, copy)
            os.truncate(file, sound)
            return f"{file} ended in {size - sound} zeros, as after a power cut. They are cut off; a copy is in {copy}"
    return None


def has_snapshot(folder: Path) -> bool:
    """Whether the state begins with a binary snapshot, which only some servers can read. HFR 0.1 wrote those."""
    for file in _logs(folder)[:1]:
        with file.open("rb") as content:
            return content.read(6).startswith(_SNAPSHOT_STARTS)
    return False


def _logs(folder: Path) -> list[Path]:
    """The append-only files in use, oldest first. Before Redis 7 there was only one."""
    manifest = folder / "appendonlydir" / "appendonly.aof.manifest"
    if not manifest.exists():
        return list(folder.glob("appendonly.aof"))
    entries = (line.split() for line in manifest.read_text(errors="replace").splitlines())
    files = (manifest.with_name(words[1]) for words in entries if words[:1] == ["file"] and words[5:6] != ["h"])
    return [file for file in files if file.exists()]


def _length_without_zeros(file: Path) -> int:
    with file.open("rb") as content:
        end = content.seek(0, os.SEEK_END)
        while end:
            start = content.seek(max(0, end - _BLOCK))
            if sound := len(content.read(end - start).rstrip(b"\0")):
                return start + sound
            end = start
    return 0
