"""The folder of topology files."""

import os
from pathlib import Path

from hfr_celery.config.testbed_file import TestbedFile, read_testbed_file
from hfr_celery.errors import Fault, InputError

MAX_TESTBEDS = 5000


class TopologyFolder:
    """The testbeds in a folder. A file that has gone bad keeps the content with which it was last read."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._files: dict[str, list[TestbedFile]] = {}  # by path, one for each node
        self._faults: dict[str, tuple[Fault | str, ...]] = {}

    def read(self) -> tuple[list[TestbedFile], list[Fault | str]]:
        try:
            stamps = _scan(self._folder)
        except InputError as error:
            return self._distinct()[0], list(error.faults)
        for path in self._stamps.keys() - stamps.keys():
            self._files.pop(path, None)
            self._faults.pop(path, None)
        for path in (path for path, stamp in stamps.items() if self._stamps.get(path) != stamp):
            try:
                self._files[path], self._faults[path] = read_testbed_file(Path(path)), ()
            except InputError as error:
                self._faults[path] = error.faults
        self._stamps = stamps
        files, doubles = self._distinct()
        return files, [*(fault for _, found in sorted(self._faults.items()) for fault in found), *doubles]

    def _distinct(self) -> tuple[list[TestbedFile], list[Fault]]:
        """Of two files with one name, the first counts."""
        by_name: dict[str, list[TestbedFile]] = {}
        faults = []
        for path, files in sorted(self._files.items()):
            if by_name.setdefault(name := files[0].testbed.name, files) is not files:
                faults.append(Fault(path, None, f"another file also describes the testbed {name}"))
        return [file for files in by_name.values() for file in files], faults


def read_testbeds(folder: str | None) -> list[TestbedFile]:
    files, faults = TopologyFolder(folder).read()
    if faults:
        raise InputError(*faults)
    return files


def find_testbed_file(folder: str | None, name: str) -> TestbedFile | None:
    """Reads no other testbed's file."""
    paths = sorted(path for path in _scan(folder) if Path(path).stem == name)
    return read_testbed_file(Path(paths[0]))[0] if paths else None


def _scan(folder: str | None) -> dict[str, tuple[int, ...]]:
    """Each topology file's path, with a stamp that changes when the file does."""
    if folder is None:
        return {}
    try:
        entries = [entry for entry in os.scandir(folder) if _is_topology(entry.name) and not entry.is_dir()]
    except OSError as error:
        raise InputError(Fault(folder, None, f"dir_testbeds cannot be read: {error.strerror}")) from None
    if len(entries) > MAX_TESTBEDS:
        raise InputError(Fault(folder, None, f"holds more than the limit of {MAX_TESTBEDS:,} testbeds"))
    return {entry.path: _stamp(entry) for entry in entries}


def _is_topology(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml")) and not name.startswith(".")


def _stamp(entry: os.DirEntry[str]) -> tuple[int, ...]:
    try:
        status = entry.stat()
    except OSError:  # a dangling link; reading it tells why
        return ()
    return status.st_ino, status.st_ctime_ns, status.st_size
