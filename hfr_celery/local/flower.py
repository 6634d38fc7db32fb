"""Flower, with a password, and on loopback unless FLOWER_ADDRESS says otherwise."""

import os
import sys
from typing import NoReturn

from hfr_celery.celery_settings.flower import USER, flower_password
from hfr_celery.config.environment import Environment

_DEFAULTS = {
    "FLOWER_MAX_TASKS": "10000",
    "FLOWER_PURGE_OFFLINE_WORKERS": "600",
    "FLOWER_TASKS_COLUMNS": "name,uuid,state,result,exception,received,worker",  # a transition's result tells it all
}


def main() -> NoReturn:
    password = flower_password(Environment.read())
    variables = {**_DEFAULTS, **os.environ, "FLOWER_BASIC_AUTH": f"{USER}:{password}"}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "celery", "--app", "hfr_celery", "flower"], variables)
