"""What all the steps of one execution share, across threads."""

import itertools
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hfr_celery.config.named_secrets import named_secrets
from hfr_celery.config.settings import LogLevel
from hfr_celery.config.steps import Step
from hfr_celery.core.templating.secrecy import secret_values
from hfr_celery.steps.inheritance import command_environment, secrets_of_environment
from hfr_celery.steps.job import StepJob
from hfr_celery.steps.logbook import ENTRY_WEIGHT, Logbook

if TYPE_CHECKING:
    from hfr_celery.steps.keepers import Keepers

MAX_MESSAGES = 16 * 2**20  # characters


class Execution:
    def __init__(self, job: StepJob) -> None:
        self.job = job
        self.published = dict(job.published)
        self.messages: list[str] = []
        self.files: list[Path] = []
        self.ended = threading.Event()
        self.environment, self.named_secrets = command_environment(), named_secrets()
        secrets = {*job.secrets, *secrets_of_environment(job.settings), *secret_values([job.params, job.published])}
        self.logbook = Logbook(job.log, job.settings.logging_level, secrets)
        self._message_characters_left = MAX_MESSAGES
        self._warnings: set[str] = set()
        self._missed_keys: set[tuple[int, str, str]] = set()
        self._threads: list[threading.Thread] = []
        self._keepers: Keepers | None = None
        self._lock = threading.Lock()

    @property
    def keepers(self) -> "Keepers":
        from hfr_celery.steps.keepers import Keepers

        with self._lock:
            self._keepers = self._keepers or Keepers()
            return self._keepers

    def warn_once(self, label: str, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self.logbook.write(LogLevel.WARNING, label, text)

    def misses_anew(self, step: Step, group: str, key: str) -> bool:
        """Whether `step` misses this key for the first time. In a loop it would otherwise warn on every pass."""
        is_new = (id(step), group, key) not in self._missed_keys
        self._missed_keys.add((id(step), group, key))
        return is_new

    def keep_message(self, label: str, text: str) -> None:
        with self._lock:
            self._message_characters_left -= len(text) + ENTRY_WEIGHT
            if self._message_characters_left >= 0:
                self.messages.append(text)
                return
        self.warn_once(label, f"the messages have reached {MAX_MESSAGES >> 20} MB; later ones are only logged")

    def gather(self, file: Path, watch: Callable[[], None] = lambda: None) -> None:
        """Copy `file` to the results, without secrets and under a name that no earlier file has."""
        from hfr_celery.steps.masked_files import FileMasker

        folder = self.job.results_folder
        with self._lock:
            folder.mkdir(parents=True, exist_ok=True)
            copy = next(path for path in numbered(folder, file.stem, file.suffix) if not path.exists())
            copy.touch()
        try:
            FileMasker(self.logbook.secrets, folder, watch).copy(file, copy)
        except BaseException:
            copy.unlink()
            raise
        self.files.append(copy)

    def in_background(self, work: Callable[[], None]) -> None:
        """Run `work` beside the steps. It must return soon after `ended` is set."""
        thread = threading.Thread(target=work, daemon=True)
        with self._lock:
            thread.start()
            self._threads = [thread, *filter(threading.Thread.is_alive, self._threads)]

    def close(self) -> None:
        self.ended.set()
        for thread in self._threads:
            thread.join()
        if self._keepers:
            self._keepers.close()


def numbered(folder: Path, stem: str, suffix: str = "") -> Iterator[Path]:
    """`name.zip`, `name-2.zip`, `name-3.zip` and so on."""
    yield folder / f"{stem}{suffix}"
    for number in itertools.count(2):
        yield folder / f"{stem}-{number}{suffix}"
