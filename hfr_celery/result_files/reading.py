"""From one attempt's files, plain, gzipped or zipped, to its sheet."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from enum import IntEnum
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from hfr_celery.core.findings.sheets import Case, Sheet, sheet_of
from hfr_celery.result_files import robot_report
from hfr_celery.result_files.junit import JUnitReader
from hfr_celery.result_files.limits import MB, Allowance, OtherKindError, TooLargeError, UnreadableError
from hfr_celery.result_files.robot_output import RobotOutputReader
from hfr_celery.result_files.xml_stream import read_xml

_File = IO[bytes] | gzip.GzipFile

_READERS = {"testsuites": JUnitReader, "testsuite": JUnitReader, "robot": RobotOutputReader}
_GZIP, _ZIP = b"\x1f\x8b", b"PK"
_HEAD = 2048
_MAX_NESTING = 3  # such as an artifact's zip, with a zip of gzipped files in it
_MAX_ZIP_INDEX = 8 * MB
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RuntimeError)


class _Kind(IntEnum):
    """One Robot Framework run can leave all three, and then only the first counts."""

    ROBOT_OUTPUT = 0
    ROBOT_REPORT = 1
    JUNIT = 2


class FileReading(NamedTuple):
    sheet: Sheet | None  # None: no test was found
    problems: list[str]  # the files that may hold tests, and could not be read


class ResultFiles:
    """Add each file, and then take the reading. A TooLargeError ends it."""

    def __init__(self, scratch: Path, mask: Callable[[str], str] = str) -> None:
        self._scratch, self._allowance = scratch, Allowance(mask)
        self._found: list[tuple[_Kind, list[Case]]] = []
        self._problems: list[str] = []
        self._others: list[str] = []  # of unknown kinds; beside a file with tests, these are no problem

    def add(self, name: str, file: _File, nesting: int = 0) -> None:
        """Its content tells its kind. `file` must be seekable."""
        try:
            self._read(name, file, nesting)
        except OtherKindError as error:
            self._others.append(f"{name}: {error}")
        except UnreadableError as error:
            self._problems.append(f"{name}: {error}")
        except _DAMAGE as error:
            self._problems.append(f"{name}: it cannot be unpacked ({error})")

    def reading(self) -> FileReading:
        best: dict[int, _Kind] = {}
        keyed = [(hash(frozenset(case.name for case in cases)), kind, cases) for kind, cases in self._found]
        for key, kind, _ in keyed:
            best[key] = min(kind, best.get(key, kind))
        sheet = sheet_of(chain.from_iterable(cases for key, kind, cases in keyed if kind is best[key]))
        return FileReading(
            sheet if sheet.counts.total else None, self._problems + ([] if self._found else self._others)
        )

    def _read(self, name: str, file: _File, nesting: int) -> None:
        head = file.read(_HEAD)
        file.seek(0)
        if head.startswith((_GZIP, _ZIP)):
            if nesting >= _MAX_NESTING:
                raise UnreadableError(f"it is packed more than {_MAX_NESTING} times over")
            with self._on_disk(file) if nesting else nullcontext(file) as packed:
                (self._read_zip if head.startswith(_ZIP) else self._read_gzip)(name, packed, nesting + 1)
        elif robot_report.MARK.search(head):
            self._found.append((_Kind.ROBOT_REPORT, robot_report.read_report(self._chunks(file), self._allowance)))
        elif name.endswith((".html", ".html.gz")) or head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise OtherKindError("it is a web page, but not Robot Framework's report")
        else:
            reader = read_xml(self._chunks(file), _READERS, self._allowance)
            self._found.append((_Kind.JUNIT if isinstance(reader, JUnitReader) else _Kind.ROBOT_OUTPUT, reader.cases))

    def _read_gzip(self, name: str, file: _File, nesting: int) -> None:
        with gzip.open(file) as inner:
            self._read(name, inner, nesting)

    def _read_zip(self, name: str, file: _File, nesting: int) -> None:
        with zipfile.ZipFile(_ShortReads(file)) as archive:
            members = [member for member in archive.infolist() if _may_hold_tests(member.filename)]
            self._allowance.take_files(len(members))
            for member in sorted(members, key=lambda member: member.filename):
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # zipfile unpacks the others with no bound on memory.
                    raise UnreadableError("it is compressed with another method than deflate")
                with archive.open(member) as inner:
                    self.add(f"{name}/{member.filename}", inner, nesting)

    @contextmanager
    def _on_disk(self, file: _File) -> Iterator[_File]:
        """An archive within an archive is copied out, as every step back in it would unpack it from its start."""
        with tempfile.TemporaryFile(dir=self._scratch) as copy:
            copy.writelines(self._chunks(file))
            copy.seek(0)
            yield copy

    def _chunks(self, file: _File) -> Iterator[bytes]:
        while chunk := file.read(MB):
            self._allowance.take_bytes(len(chunk))
            yield chunk


class _ShortReads:
    """zipfile reads an archive's index in one piece, however long it claims to be."""

    def __init__(self, file: _File) -> None:
        self._file, self.seek, self.tell, self.seekable = file, file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > _MAX_ZIP_INDEX:
            raise TooLargeError(f"a zip's list of files passes the limit of {_MAX_ZIP_INDEX // MB} MB")
        return self._file.read(size)


def _may_hold_tests(path: str) -> bool:
    """Robot Framework's log repeats its report, at many times the size. Names with ._ are macOS's own."""
    name = path.rpartition("/")[2].lower().removesuffix(".gz")
    return name.endswith((".xml", ".html", ".zip")) and not (fnmatch(name, "log*.html") or name.startswith("._"))
