"""Flower, with a password, and on loopback unless FLOWER_ADDRESS says otherwise."""

import os
import sys
from typing import NoReturn

from hfr_celery.config.credentials import FLOWER_PASSWORD, credential
from hfr_celery.config.environment import Environment
from hfr_celery.errors import InputError

USER = "hfr"

_DEFAULTS = {
    "FLOWER_ADDRESS": "127.0.0.1",
    "FLOWER_MAX_TASKS": "10000",
    "FLOWER_PURGE_OFFLINE_WORKERS": "600",
    "FLOWER_TASKS_COLUMNS": "name,uuid,state,result,exception,received,worker",  # a transition's result tells it all
}


def main() -> NoReturn:
    password = credential(Environment.read(), FLOWER_PASSWORD)
    if "," in password or not password.isascii():  # Flower takes a comma for the start of another user
        raise InputError(f"Flower needs {FLOWER_PASSWORD} to be ASCII, without a comma")
    variables = {**_DEFAULTS, **os.environ, "FLOWER_BASIC_AUTH": f"{USER}:{password}"}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "celery", "--app", "hfr_celery", "flower"], variables)
