"""The private Redis's disk. A ballast file keeps some space for it to go on with, should the disk fill up."""

import os
import shutil
from contextlib import suppress

from hfr_celery.config.environment import Environment

TOPIC = "disk"
_BALLAST_MEGABYTES = 16


class Disk:
    def __init__(self, environment: Environment) -> None:
        self._folder, self._holds_redis = environment.state_dir, not environment.redis_url
        self._ballast = self._folder / "ballast"

    def problem(self) -> str | None:
        if self._holds_redis and shutil.disk_usage(self._folder).free < 2 * _BALLAST_MEGABYTES * 2**20:
            return f"the disk of {self._folder} is full or nearly so; free some space, as scheduling stops without any"
        return None

    def keep_ballast(self) -> None:
        if self._holds_redis and not (self._ballast.exists() or self.problem()):
            with suppress(OSError), self._ballast.open("wb") as file:
                file.writelines(os.urandom(2**20) for _ in range(_BALLAST_MEGABYTES))  # zeros might compress

    def drop_ballast(self) -> None:
        self._ballast.unlink(missing_ok=True)
