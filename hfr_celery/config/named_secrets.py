"""The values of `@[Secret.name]`, which come from the environment of whichever process uses them."""

import os
from contextlib import suppress

from hfr_celery.config.environment import secret
from hfr_celery.errors import InputError

PREFIX = "HFR_SECRET_"


def named_secrets() -> dict[str, str]:
    """By upper-case name. One whose file cannot be read is left out, so that it troubles only the steps that use it."""
    found = {}
    for variable in {name.removesuffix("_FILE") for name in os.environ if name.startswith(PREFIX)}:
        with suppress(InputError):
            found[variable.removeprefix(PREFIX).upper()] = secret(variable)
    return {name: value for name, value in found.items() if value}


def why_missing(name: str) -> str:
    variable = PREFIX + name.upper()
    try:
        secret(variable)
    except InputError as error:
        return f"@[Secret.{name}] has no value: {error}"
    return f"@[Secret.{name}] has no value: set {variable}, or {variable}_FILE to the path of a file that holds it"
