"""Whether GitHub can be used. What one worker finds out holds for all."""

import logging

from hfr_celery.core.blocking import blocks
from hfr_celery.core.blocking.blocks import Block
from hfr_celery.errors import InputError
from hfr_celery.github.client import Reading
from hfr_celery.github.errors import BackingOffError, GitHubError, RateLimitedError, RefusedError, TokenError
from hfr_celery.queues import Task
from hfr_celery.service.context import ServiceContext

log = logging.getLogger(__name__)

_UNSTATED_WAIT = 60  # GitHub's advice for a rate limit that names no time
_TOKEN_ADVICE = "Put a token with Actions write access into GITHUB_PAT_FILE (or set GITHUB_PAT and restart)"

# What a call to GitHub can raise. An InputError says that its settings are missing here.
FAILURES = (GitHubError, InputError)


def obey_rate_limit(context: ServiceContext) -> None:
    conditions = context.store.control.conditions()
    if (limit := conditions.blocks.get(blocks.RATE_LIMIT)) and limit.holds(conditions.now):
        raise BackingOffError(limit.reason)


def note_failure(context: ServiceContext, error: Exception) -> bool:
    """Returns whether GitHub as a whole still works, so that the failure concerns that one request."""
    if isinstance(error, RateLimitedError | TokenError | InputError):
        _block(context, error)
        return False
    return not context.store.control.conditions().github_block and probe(context)


def probe(context: ServiceContext) -> bool:
    control = context.store.control
    try:
        context.github.probe()
    except FAILURES as error:
        _block(context, error)
        return False
    conditions = control.conditions()
    if conditions.blocks.keys() & {blocks.OUTAGE, blocks.ACCESS}:
        log.info("GitHub works again")
        control.github_recovered(conditions.now, blocks.OUTAGE, blocks.ACCESS)
        context.send(Task.TICK, extra=True)
    return True


def read_run(context: ServiceContext, github_id: int, etag: str = "") -> Reading | None:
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


def _block(context: ServiceContext, error: Exception) -> None:
    if isinstance(error, BackingOffError):
        return
    conditions = context.store.control.conditions()
    if isinstance(error, RateLimitedError):
        block = _rate_limit(conditions.blocks.get(blocks.RATE_LIMIT), error, conditions.now)
    else:
        scope, reason = _cause(error)
        block = Block(scope, reason, conditions.blocks[scope].since if scope in conditions.blocks else conditions.now)
    if block != conditions.blocks.get(block.scope):
        log.warning("%s", block.reason)
        context.store.control.block(block)


def _cause(error: Exception) -> tuple[str, str]:
    if isinstance(error, InputError):
        return blocks.ACCESS, f"{error}. Mend that where the workers run; a changed variable needs their restart"
    if isinstance(error, TokenError):
        return blocks.ACCESS, f"{error}. {_TOKEN_ADVICE}"
    if isinstance(error, RefusedError):
        return blocks.ACCESS, f"the repository's runs cannot be read ({error}). {_TOKEN_ADVICE}"
    return blocks.OUTAGE, f"{error}. HFR asks again on every tick, and goes on by itself"


def _rate_limit(earlier: Block | None, error: RateLimitedError, now: float) -> Block:
    reason = f"{error}. HFR goes on by itself when it has run out"
    if error.wait is None:
        return blocks.strike(earlier, blocks.RATE_LIMIT, reason, _UNSTATED_WAIT, now)
    until = max(now + max(error.wait, 1), earlier.until or 0 if earlier else 0)
    return Block(blocks.RATE_LIMIT, reason, earlier.since if earlier and earlier.holds(now) else now, until)
