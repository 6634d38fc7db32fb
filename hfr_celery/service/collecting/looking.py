"""One try at fetching and reading everything that an attempt has left."""

import tempfile
from collections.abc import Callable
from http import HTTPStatus
from typing import IO

from hfr_celery.core.findings.patterns import fits
from hfr_celery.core.lifecycle.collecting import Look
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.collection import Sources
from hfr_celery.github import artifacts
from hfr_celery.github.errors import RefusedError
from hfr_celery.result_files.downloading import DownloadError, download, shown
from hfr_celery.result_files.limits import TooLargeError
from hfr_celery.result_files.reading import ResultFiles
from hfr_celery.service.collecting.inbox import Inbox
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.sheets import Sheets

_READ_AT_ONCE = 2  # reading takes memory and the interpreter, so more at once would only be slower
_NAMES_TOLD = 5


class Looking:
    """`sources` has its variables expanded. A GitHubError that says nothing of these files passes through."""

    def __init__(self, context: ServiceContext, attempt: Attempt, sources: Sources, mask: Callable[[str], str]) -> None:
        self._context, self._attempt, self._sources, self._mask = context, attempt, sources, mask
        self._inbox = Inbox(context.environment, attempt.hfr_id)
        self._scratch = self._inbox.folder.parent
        self._files = ResultFiles(self._scratch, mask)
        self._absent: list[str] = []
        self._lost: list[str] = []  # they existed, and no later look will get them

    def look(self) -> Look:
        """What it reads is stored before it returns."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        try:
            self._add_written()
            if self._sources.artifact:
                self._add_artifacts()
            if self._sources.url:
                self._add_address()
        except TooLargeError as error:
            return Look(unreadable=f"its result files are too large: {error}", can_change=False)
        except DownloadError as error:
            return Look(unfetched=self._mask(str(error)))
        sheet, problems = self._files.reading()
        if sheet:
            Sheets(self._context.environment.state_dir).write(self._attempt.hfr_id, sheet)
        unreadable = self._mask(_listed([*self._lost, *problems], "; "))
        absent = self._mask("; ".join(self._absent)) or ("" if sheet or unreadable else "its files hold no tests")
        # An artifact appears whole, while a file on a web server may be half written.
        can_change = bool(self._sources.url or (self._sources.artifact and self._absent))
        return Look(sheet.counts if sheet else None, absent, "", unreadable, can_change)

    def _add_written(self) -> None:
        files = self._inbox.files()
        for path in files:
            with path.open("rb") as file:
                self._read(path.name, file)
        if not files and (self._sources.file or not self._sources.is_named):
            self._absent.append(f"its steps wrote no {self._sources.file or 'output.xml'}")

    def _add_artifacts(self) -> None:
        assert self._attempt.github
        transport, pattern = self._context.github.transport, self._sources.artifact
        listed = artifacts.artifacts_of(transport, self._attempt.github.id)
        wanted = [artifact for artifact in listed if fits(artifact.name, pattern)]
        if not wanted:
            others = f", only {_listed([artifact.name for artifact in listed], ', ')}" if listed else ""
            self._absent.append(f"it has no artifact named {pattern}{others}")
        for artifact in wanted:
            try:
                self._fetch(artifact.name, artifacts.download_address(transport, artifact))
            except (RefusedError, DownloadError) as error:
                if error.status != HTTPStatus.GONE:
                    raise
                self._lost.append(f"{artifact.name}: the artifact has expired")

    def _add_address(self) -> None:
        url = self._sources.url
        if not url.lower().startswith(("http://", "https://")):
            self._lost.append(f"'{url.partition('?')[0]}' is no web address")
            return
        try:
            self._fetch(shown(url), url)
        except DownloadError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                self._absent.append(f"there is nothing at {shown(url)}")
            elif error.status == HTTPStatus.GONE:
                self._lost.append(f"{shown(url)}: it has been removed")
            else:
                raise

    def _fetch(self, name: str, url: str) -> None:
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            try:
                download(url, file, self._context.stopping)
            except DownloadError as error:
                raise DownloadError(f"{name}: {error}", error.status) from None
            self._read(name, file)

    def _read(self, name: str, file: IO[bytes]) -> None:
        with self._context.entering("read result files", _READ_AT_ONCE, wait=True):
            self._files.add(name, file)


def _listed(texts: list[str], separator: str) -> str:
    more = [f"and {len(texts) - _NAMES_TOLD:,} more"] if len(texts) > _NAMES_TOLD else []
    return separator.join([*(text[:300] for text in texts[:_NAMES_TOLD]), *more])
