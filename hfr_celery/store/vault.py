"""Values with secrets in them stay in the state folder. Redis gets only the name of their file."""

import json
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hfr_celery.core.templating.secrecy import secret_values
from hfr_celery.errors import HfrError

_REFERENCE = "@vault"
_OF_REQUEST = "request-"  # begins the names of files that belong to no campaign


class Vault:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "secrets"

    def conceal(self, data: dict[str, Any], *, is_request: bool = False) -> dict[str, Any]:
        if not secret_values(data):
            return data
        name = (_OF_REQUEST if is_request else "") + secrets.token_hex(16)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (self._folder / name).open("w") as file:
                json.dump(data, file)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise HfrError(f"cannot keep secret values in {self._folder}: {error.strerror}") from None
        return {_REFERENCE: name}

    def reveal(self, stored: dict[str, Any]) -> dict[str, Any]:
        if not (file := self._file_of(stored)):
            return stored
        try:
            return dict(json.loads(file.read_bytes()))
        except OSError as error:
            advice = "give the sender and all workers one HFR_STATE_DIR, or write the secrets as @[Secret.name]"
            raise HfrError(f"cannot read secret values in {self._folder} ({error.strerror}); {advice}") from None

    def discard(self, stored: Iterable[dict[str, Any]]) -> None:
        """Delete the files behind these results of `conceal`."""
        for file in filter(None, map(self._file_of, stored)):
            file.unlink(missing_ok=True)

    def discard_requests(self, before: float) -> None:
        for file in self._folder.glob(f"{_OF_REQUEST}*"):
            with suppress(OSError):
                if file.stat().st_mtime < before:
                    file.unlink()

    def _file_of(self, stored: dict[str, Any]) -> Path | None:
        """None for values that had no secret to conceal. A request's reference cannot lead out of the folder."""
        return self._folder / Path(str(stored[_REFERENCE])).name if stored.keys() == {_REFERENCE} else None
