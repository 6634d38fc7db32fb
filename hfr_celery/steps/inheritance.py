"""What a step's commands inherit of HFR's environment, and what is masked if they print it."""

import os
from contextlib import suppress

from hfr_celery.config.environment import secret
from hfr_celery.config.settings import Settings
from hfr_celery.core.templating.secrecy import secret_values
from hfr_celery.core.templating.secret_names import is_secret_name
from hfr_celery.errors import InputError

_OWN_SECRETS = frozenset(
    {"GITHUB_PAT", "HFR_NOTIFY", "HFR_REDIS_URL", "CELERY_RESULT_BACKEND", "FLOWER_BASIC_AUTH", "FLOWER_BROKER_API"}
)
_OWN_PREFIXES = ("HFR_", "FLOWER_", "GITHUB_APP_")
_FOLDERS = ("PWD", "OLDPWD")  # the shell's own, whose names only look like a password's


def command_environment() -> dict[str, str]:
    """Everything but HFR's own secrets."""
    return {name: value for name, value in os.environ.items() if not _is_own_secret(name)}


def secrets_of_environment(settings: Settings) -> set[str]:
    """HFR's own secrets, also those in files and in the settings, and the secrets that commands do inherit."""
    own = {url.get_secret_value() for url in settings.notify}
    for name in {name.removesuffix("_FILE") for name in os.environ if _is_own_secret(name)}:
        with suppress(InputError):
            own.update(secret(name).split() if name == "HFR_NOTIFY" else [secret(name)])
    inherited = {name: value for name, value in command_environment().items() if name not in _FOLDERS}
    # Many a harmless variable has a secret's word in its name, and a short value that is common in logs.
    return (own | secret_values(list(own)) | {value for value in secret_values(inherited) if len(value) > 5}) - {""}


def _is_own_secret(variable: str) -> bool:
    name = variable.removesuffix("_FILE")
    return (
        name in _OWN_SECRETS
        or name.startswith("CELERY_BROKER_")
        or (name.startswith(_OWN_PREFIXES) and is_secret_name(name))
    )
