"""Logs in to another host for a step."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

import asyncssh

from hfr_celery.config.logins import Login
from hfr_celery.ssh.connecting import Connection, Connector
from hfr_celery.ssh.errors import SshError, SshProblem, describe
from hfr_celery.ssh.host_keys import KeyStore
from hfr_celery.steps.errors import AbortError, SoftError
from hfr_celery.steps.job import StepJob

_TRIES_WHEN_TURNED_AWAY = 6


@asynccontextmanager
async def logged_in(job: StepJob, login: Login) -> AsyncIterator[Connection]:
    """A failure of the login, or later of the connection, becomes the step's error."""
    keys = KeyStore(job.host_keys(), job.known_hosts)
    try:
        with closing(Connector(keys)) as connector:
            async with await _connect(connector, login) as connection:
                yield connection
    except SshError as error:
        text = f"SSH to {login.address} failed: {error}"
        if error.offered_key:
            trust = f"run `hfr testbed trust {error.offered_key.address}`"
            forget = f"remove its line from your known_hosts or from {keys.file}"
            text += f"; if that is right, {trust if keys.pins else forget}"
        raise (AbortError if error.cause is SshProblem.BAD_SETTINGS else SoftError)(text) from None
    except (OSError, asyncssh.Error) as error:
        raise SoftError(f"SSH to {login.address} failed: {describe(error)}") from None


async def _connect(connector: Connector, login: Login) -> Connection:
    """Parallel steps can be more than a server lets log in at once."""
    for tries in range(1, _TRIES_WHEN_TURNED_AWAY):
        try:
            return await connector.connect(login)
        except SshError as error:
            if error.cause is not SshProblem.TURNED_AWAY:
                raise
        await asyncio.sleep(random.uniform(0.5, 1) * tries)
    return await connector.connect(login)
