"""Passwords for the board and Flower. There is no default one."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from hfr_celery.config.environment import Environment, secret
from hfr_celery.errors import HfrError

API_TOKEN, FLOWER_PASSWORD = "HFR_API_TOKEN", "HFR_FLOWER_PASSWORD"


def credential(environment: Environment, variable: str) -> str:
    """From the variable or its `_FILE`; else a random one, kept in the state folder."""
    if given := secret(variable):
        return given
    path = generated_path(environment, variable)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            suppress(FileExistsError),
            os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file,
        ):
            file.write(f"{secrets.token_urlsafe(24)}\n")
        if generated := path.read_text().strip():
            return generated
    except OSError as error:
        raise HfrError(f"set {variable}: one cannot be kept in {path} ({error.strerror})") from None
    raise HfrError(f"{path} is empty; remove it, or set {variable}")


def generated_path(environment: Environment, variable: str) -> Path:
    return environment.state_dir / variable.removeprefix("HFR_").lower()


def whereabouts(environment: Environment, variable: str) -> str:
    """Where a person finds it, for messages that must not hold it."""
    return variable if secret(variable) else str(generated_path(environment, variable))
