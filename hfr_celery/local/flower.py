"""Flower, with a password, and on loopback unless FLOWER_ADDRESS says otherwise."""

import os
import sys
from typing import NoReturn

from hfr_celery.config.credentials import FLOWER_PASSWORD, credential
from hfr_celery.config.environment import Environment
from hfr_celery.errors import InputError

USER = "hfr"


def main() -> NoReturn:
    password = credential(Environment.read(), FLOWER_PASSWORD)
    if "," in password:
        raise InputError(f"{FLOWER_PASSWORD} cannot hold a comma, which Flower takes for the start of another user")
    defaults = {"FLOWER_ADDRESS": "127.0.0.1", "FLOWER_MAX_TASKS": "10000", "FLOWER_PURGE_OFFLINE_WORKERS": "600"}
    variables = {**defaults, **os.environ, "FLOWER_BASIC_AUTH": f"{USER}:{password}"}
    os.execve(sys.executable, [sys.executable, "-m", "celery", "--app", "hfr_celery", "flower"], variables)
