"""Each attempt's tests, as a file beside its step logs. They are far too many for Redis's memory."""

import os
import tempfile
from pathlib import Path

import msgspec

from hfr_celery.core.findings.sheets import Sheet

_FILE = "tests.1.msgpack"  # the number is its format's version

_decode = msgspec.msgpack.Decoder(Sheet).decode


class Sheets:
    def __init__(self, state_dir: Path) -> None:
        self._root = state_dir / "runs"

    def write(self, hfr_id: str, sheet: Sheet) -> None:
        """It is on the disk, whole, before any run says so. Two workers may write the same one at once."""
        (folder := self._root / hfr_id).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            with (draft := Path(scratch, _FILE)).open("wb") as file:
                file.write(msgspec.msgpack.encode(sheet))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / _FILE)
        for made in (folder, self._root):
            descriptor = os.open(made, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def read(self, hfr_id: str) -> Sheet | None:
        """None if the file is lost or damaged."""
        try:
            with open(f"{self._root}/{hfr_id}/{_FILE}", "rb", buffering=0) as file:  # noqa: PTH123  (half the time)
                return _decode(file.read())
        except (FileNotFoundError, msgspec.DecodeError):
            return None
