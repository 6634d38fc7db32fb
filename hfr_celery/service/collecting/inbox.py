"""Keeps the result files that steps wrote, from the end of those steps until they have been read."""

import glob
import shutil
import threading
import time
from pathlib import Path

from hfr_celery.config.environment import Environment
from hfr_celery.result_files.limits import MAX_FILES
from hfr_celery.service.queries.step_logs import results_folder

_CLOCK_GRAIN = 1  # a file's times can lag the clock


class Inbox:
    def __init__(self, environment: Environment, hfr_id: str) -> None:
        self.folder = results_folder(environment, hfr_id) / "inbox"
        self._began = 0.0
        self._added: set[tuple[Path, int]] = set()
        self._lock = threading.Lock()  # steps can run in parallel

    def begin(self) -> None:
        """Steps are about to run, maybe for a second time."""
        self.clear()
        self._began = time.time() - _CLOCK_GRAIN

    def add(self, file: Path) -> None:
        """A file that has not changed since it was added is not added again."""
        with self._lock:
            if (key := (file.resolve(), file.stat().st_mtime_ns)) in self._added:
                return
            self._added.add(key)
            place = self.folder / f"{len(self._added):05}"
        place.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place / file.name)

    def add_matching(self, pattern: str, base: Path) -> None:
        """Files from before the steps began are left out: in a fixed folder, they are an earlier run's."""
        names = glob.iglob(pattern.replace("[", "[[]"), root_dir=base, recursive=True)  # noqa: PTH207  (it may be absolute)
        fresh = sorted(
            file for name in names if (file := base / name).is_file() and file.stat().st_ctime >= self._began
        )
        for file in fresh[: MAX_FILES + 1]:  # one too many, so that reading them refuses
            self.add(file)

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*/*"))

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
