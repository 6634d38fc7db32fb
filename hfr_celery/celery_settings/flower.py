"""Makes Flower safe however it is started: it listens on loopback and asks for a password, unless told otherwise."""

import sys

from hfr_celery.config.credentials import FLOWER_PASSWORD, credential, whereabouts
from hfr_celery.config.environment import Environment
from hfr_celery.errors import HfrError, InputError

USER = "hfr"


def flower_password(environment: Environment) -> str:
    password = credential(environment, FLOWER_PASSWORD)
    if "," in password or not password.isascii():  # Flower takes a comma for the start of another user
        raise InputError(f"Flower needs {FLOWER_PASSWORD} to be ASCII, without a comma")
    return password


def secure_stock_flower() -> None:
    """Fill in what the options of `celery flower` leave open. Flower reads Celery's settings before it listens."""
    from flower.views.monitor import Metrics  # type: ignore[import-untyped]
    from tornado.options import options
    from tornado.web import authenticated

    Metrics.get = authenticated(Metrics.get)  # Flower has no option for it
    options.address = options.address or "127.0.0.1"
    if not (options.basic_auth or options.auth):
        try:
            environment = Environment.read()
            options.basic_auth = [f"{USER}:{flower_password(environment)}"]
        except HfrError as error:
            print(error, file=sys.stderr)
            raise SystemExit(error.exit_code) from None
        where = whereabouts(environment, FLOWER_PASSWORD)
        print(f"Flower's user is {USER}, and its password is in {where}", file=sys.stderr)
