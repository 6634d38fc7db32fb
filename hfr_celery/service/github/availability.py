"""Whether GitHub can be used. What one worker finds out holds for all."""

import logging
from functools import partial

from hfr_celery.core.blocking import failures
from hfr_celery.errors import HfrError, InputError
from hfr_celery.github.client import RunAnswer
from hfr_celery.github.errors import (
    GitHubError,
    RefusedError,
    as_failure,
)
from hfr_celery.queues import Task
from hfr_celery.service.changes import update_blocks
from hfr_celery.service.context import ServiceContext

log = logging.getLogger(__name__)

# What a call to GitHub can raise. An InputError says that its settings are missing here.
FAILURES = (GitHubError, InputError)


def note_failure(context: ServiceContext, error: HfrError) -> bool:
    """Returns whether GitHub as a whole still works, so that the failure concerns that one request."""
    return update_blocks(context, partial(failures.request_failed, failure=as_failure(error))) and probe(context)


def probe(context: ServiceContext) -> bool:
    try:
        context.github.probe()
    except FAILURES as error:
        update_blocks(context, partial(failures.probe_failed, failure=as_failure(error)))
        return False
    if update_blocks(context, failures.probe_succeeded):
        log.info("GitHub works again")
        context.send(Task.TICK, extra=True)
    return True


def read_run(context: ServiceContext, github_id: int, etag: str = "") -> RunAnswer | None:
    """None if a working GitHub knows no such run. A token that has lost its access gets 404 too."""
    try:
        return context.github.read_run(github_id, etag)
    except RefusedError as error:
        if error.status in (404, 410) and probe(context):
            return None
        raise


def wait_for_write_turn(context: ServiceContext) -> bool:
    """False if the worker is stopping."""
    wait = context.store.control.take_write_slot(60 / context.settings.github_writes_per_minute)
    return not context.stopping.wait(wait)
