"""Topology files: one testbed each."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ConfigDict, Field, SecretStr

from hfr_celery.config.document import read_document
from hfr_celery.config.validation import FileModel, Name, validate
from hfr_celery.core.model.lab import Testbed
from hfr_celery.errors import Fault, InputError

MAX_TESTBEDS = 5000
_KEYS_READ = tuple(f"'{key}'" for key in ("nodes", "TG", "host", "port", "username", "password", "priv_key", "node"))


class _Partial(FileModel):
    model_config = ConfigDict(extra="ignore")


class Login(_Partial):
    """The traffic generator, on which the testbed is reserved."""

    host: Name
    port: int = Field(22, ge=1, le=65535)
    username: Name
    password: SecretStr | None = None
    priv_key: SecretStr | None = None
    """A private key's text. With neither this nor a password, the user's SSH agent and keys are used."""


class Nodes(_Partial):
    traffic_generator: Login = Field(alias="TG")


class Metadata(_Partial):
    node: Name | None = None
    """The kind of testbed, if the file's name does not tell it."""


class Topology(_Partial):
    """One testbed."""

    metadata: Metadata | None = None
    nodes: Nodes


@dataclass(frozen=True)
class TestbedFile:
    testbed: Testbed
    login: Login


class TopologyFolder:
    """The testbeds in a folder. A file that has gone bad keeps the content with which it was last read."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._files: dict[str, TestbedFile] = {}
        self._faults: dict[str, tuple[Fault | str, ...]] = {}

    def read(self) -> tuple[list[TestbedFile], list[Fault | str]]:
        try:
            stamps = self._scan()
        except InputError as error:
            return list(self._files.values()), list(error.faults)
        for path in self._stamps.keys() - stamps.keys():
            self._files.pop(path, None)
            self._faults.pop(path, None)
        for path in (path for path, stamp in stamps.items() if self._stamps.get(path) != stamp):
            try:
                self._files[path], self._faults[path] = _read_testbed(Path(path)), ()
            except InputError as error:
                self._faults[path] = error.faults
        self._stamps = stamps
        faults = [fault for _, found in sorted(self._faults.items()) for fault in found]
        by_name: dict[str, TestbedFile] = {}
        for path, file in sorted(self._files.items()):
            if by_name.setdefault(file.testbed.name, file) is not file:
                faults.append(Fault(path, None, f"another file also describes the testbed {file.testbed.name}"))
        return list(by_name.values()), faults

    def _scan(self) -> dict[str, tuple[int, ...]]:
        if self._folder is None:
            return {}
        try:
            entries = [entry for entry in os.scandir(self._folder) if _is_topology(entry.name) and not entry.is_dir()]
        except OSError as error:
            raise InputError(Fault(self._folder, None, f"dir_testbeds cannot be read: {error.strerror}")) from None
        if len(entries) > MAX_TESTBEDS:
            raise InputError(Fault(self._folder, None, f"holds more than the limit of {MAX_TESTBEDS:,} testbeds"))
        return {entry.path: _stamp(entry) for entry in entries}


def read_testbeds(folder: str | None) -> list[TestbedFile]:
    files, faults = TopologyFolder(folder).read()
    if faults:
        raise InputError(*faults)
    return files


def _is_topology(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml")) and not name.startswith(".")


def _stamp(entry: os.DirEntry[str]) -> tuple[int, ...]:
    try:
        status = entry.stat()
    except OSError:  # a dangling link; reading it tells why
        return ()
    return status.st_ino, status.st_ctime_ns, status.st_size


def _read_testbed(path: Path) -> TestbedFile:
    document = read_document(path)
    ambiguous = tuple(fault for fault in document.faults if fault.cause.startswith(_KEYS_READ))
    topology = validate(Topology, replace(document, faults=ambiguous))
    parts = path.stem.lower().split("_")
    node = (topology.metadata and topology.metadata.node) or ("-".join(parts[1:3]) if len(parts) >= 3 else None)
    if not node:
        raise InputError(document.fault((), "has no node: name it like lf_2n_icx_testbed1, or set metadata.node"))
    login = topology.nodes.traffic_generator
    return TestbedFile(Testbed(path.stem, node, login.host, login.port), login)
