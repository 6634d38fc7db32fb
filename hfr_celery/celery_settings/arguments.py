"""Keeps the secrets in a request's arguments out of Redis and Flower."""

from typing import Any

from hfr_celery.config.environment import Environment
from hfr_celery.core.templating.secrecy import mask, secret_values
from hfr_celery.store.vault import Vault


def conceal_arguments(body: Any, headers: dict[str, Any], **_: Any) -> None:
    """Handles Celery's `before_task_publish`: the message gets the name of a file in place of the arguments."""
    if secret_values(arguments := body[1]):
        headers["kwargsrepr"] = shown_arguments(arguments)
        reference = Vault(Environment.read().state_dir).conceal(arguments, is_request=True)
        arguments.clear()
        arguments.update(reference)


def shown_arguments(arguments: dict[str, Any]) -> str:
    return mask(repr(arguments), secret_values(arguments))[:1024]
