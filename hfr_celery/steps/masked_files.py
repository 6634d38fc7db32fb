"""Copies the files that are kept with a run, without the secrets in them and without breaking their formats."""

import base64
import bz2
import gzip
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path, PurePath
from typing import IO, Any

from hfr_celery.core.templating.secrecy import MASK, mask, spellings

_CHUNK, _LONGEST_LINE = 2**20, 2**24
_DEEPEST = 4  # archives within archives
_COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".tgz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Masking `token=x` or a password such as `test` would break these, so they lose only what cannot be their own syntax.
_STRUCTURED_SUFFIXES, _STRUCTURED_START = (".js", ".json"), re.compile(rb"(\xef\xbb\xbf)?\s*[<{]")
_AMBIGUOUS = re.compile(r".{,5}|[A-Za-z]{,8}|[0-9]{,8}", re.DOTALL)
_PACKED_TEXT = re.compile(rb'(?<=")eN[A-Za-z0-9+/]{20,}+=*+(?=")')  # as Robot Framework's pages hold their long texts


class FileMasker:
    def __init__(self, secrets: Iterable[str], scratch: Path, watch: Callable[[], None] = lambda: None) -> None:
        """`watch` is called all the while, and stops a copy by raising."""
        self._secrets, self._scratch, self._watch = frozenset(secrets), scratch, watch
        distinct = {text for secret in self._secrets for text in spellings(secret) if not _AMBIGUOUS.fullmatch(text)}
        self._distinct = sorted(map(str.encode, distinct), key=len, reverse=True)

    def copy(self, source: Path, target: Path) -> None:
        """The two may be the same. A file without secrets stays as it is, byte for byte."""
        with source.open("rb") as original, tempfile.TemporaryFile(dir=self._scratch) as masked:
            if self._mask(original, masked, source.name, 0):
                masked.seek(0)
                with target.open("wb") as file:
                    shutil.copyfileobj(masked, file)
            elif source != target:
                shutil.copyfile(source, target)

    def _mask(self, source: IO[bytes], target: IO[bytes], name: str, depth: int) -> bool:
        """Returns whether there was a secret. An archive that cannot be opened is taken as any other file."""
        suffix, head = PurePath(name).suffix.lower(), source.read(_CHUNK)
        repack = self._repack_zip if head.startswith(b"PK\3\4") else suffix in _COMPRESSIONS and self._repack_stream
        if repack and depth < _DEEPEST:
            with tempfile.TemporaryFile(dir=self._scratch) as repacked, _unless_damaged():
                source.seek(0)
                has_secret = repack(source, repacked, name, depth + 1)
                (chosen := repacked if has_secret else source).seek(0)
                shutil.copyfileobj(chosen, target)
                return has_secret
        source.seek(0)
        is_structured = suffix in _STRUCTURED_SUFFIXES or _STRUCTURED_START.match(head)
        clean = self._binary if b"\0" in head else self._structured if is_structured else self._plain
        has_secret = False
        while chunk := source.read(_CHUNK) + source.readline(_LONGEST_LINE):
            self._watch()
            target.write(cleaned := clean(chunk))
            has_secret |= cleaned != chunk
        return has_secret

    def _repack_zip(self, source: IO[bytes], target: IO[bytes], _: str, depth: int) -> bool:
        has_secret = False
        with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as masked:
            for entry in original.infolist():
                with original.open(entry) as content, masked.open(copy(entry), "w") as masked_content:
                    has_secret |= self._mask(content, masked_content, entry.filename, depth)
        return has_secret

    def _repack_stream(self, source: IO[bytes], target: IO[bytes], name: str, depth: int) -> bool:
        path = PurePath(name)
        open_packed = _COMPRESSIONS[path.suffix.lower()]
        with open_packed(source, "rb") as content, open_packed(target, "wb") as masked_content:
            return self._mask(content, masked_content, path.stem, depth)

    def _plain(self, data: bytes) -> bytes:
        return mask(data.decode(errors="surrogateescape"), self._secrets).encode(errors="surrogateescape")

    def _structured(self, data: bytes) -> bytes:
        for secret in self._distinct:
            data = data.replace(secret, MASK.encode())
        return _PACKED_TEXT.sub(self._packed_text, data)

    def _packed_text(self, match: re.Match[bytes]) -> bytes:
        with suppress(ValueError, zlib.error):
            text = zlib.decompress(base64.b64decode(match[0]))
            if (cleaned := self._structured(text)) != text:
                return base64.b64encode(zlib.compress(cleaned, 9))
        return match[0]

    def _binary(self, data: bytes) -> bytes:
        """The length stays, since a tar file or a packet capture depends on it."""
        for secret in self._distinct:
            data = data.replace(secret, b"*" * len(secret))
        return data


@contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError, RuntimeError) as error:
        if getattr(error, "errno", None):  # the disk's fault, and not the archive's
            raise
