"""Works off the runs whose tests are due to be looked for, on a bounded number of threads."""

import dataclasses
import logging
from functools import partial
from http import HTTPStatus

from msgspec.structs import replace
from redis import RedisError

from hfr_celery.core.lifecycle import collecting
from hfr_celery.core.lifecycle.collecting import Look
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run
from hfr_celery.core.templating.expansion import expand
from hfr_celery.core.templating.secrecy import mask, secret_values
from hfr_celery.errors import HfrError
from hfr_celery.github.errors import RefusedError
from hfr_celery.queues import COLLECTIONS
from hfr_celery.service.campaigns import finishing
from hfr_celery.service.changes import update_attempt
from hfr_celery.service.collecting import blaming
from hfr_celery.service.collecting.inbox import Inbox
from hfr_celery.service.collecting.looking import Looking
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.service.stages.variables import load_program, placed_variables, scope_of
from hfr_celery.steps.inheritance import secrets_of_environment

log = logging.getLogger(__name__)


def drain(context: ServiceContext) -> None:
    """It takes no lease: two workers that collect the same tests store the same."""
    with context.entering(COLLECTIONS.name, COLLECTIONS.threads) as entered:
        while entered and not context.stopping.is_set() and (number := context.store.control.pop_due(COLLECTIONS.name)):
            with context.entering(f"collect {number}") as alone:
                if alone:
                    _collect(context, number)


def _collect(context: ServiceContext, number: int) -> None:
    run = context.store.runs.get(number)
    if not run or not (attempt := collecting.due(run, context.store.control.conditions())):
        return
    if not (look := _look(context, run, attempt)) or context.stopping.is_set():
        return
    if update_attempt(context, number, attempt.hfr_id, partial(collecting.looked, look=look)):
        if not (look.unfetched or look.unreadable):  # else they are kept for a person, and for `hfr collect`
            Inbox(context.environment, attempt.hfr_id).clear()
        finishing.finish_soon(context)
        if look.counts:
            blaming.review(context, run.campaign)


def _look(context: ServiceContext, run: Run, attempt: Attempt) -> Look | None:
    """None while GitHub as a whole cannot be used, which counts against no run."""
    try:
        return _looking(context, run, attempt).look()
    except availability.FAILURES as error:
        if not availability.note_failure(context, error):
            return None
        if isinstance(error, RefusedError) and error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            return Look(unreadable="its run or its artifacts have been deleted on GitHub")
        return Look(unfetched=str(error))
    except RedisError:
        raise
    except (HfrError, OSError) as error:
        return Look(unfetched=str(error))
    except Exception as error:  # or one odd file would keep its campaign open for ever
        log.exception("run %d: its result files cannot be read", run.number)
        return Look(unreadable=f"reading them failed ({type(error).__name__})", can_change=False)


def _looking(context: ServiceContext, run: Run, attempt: Attempt) -> Looking:
    assert run.spec.results
    program = load_program(context, run)
    scope = scope_of(context, run, attempt, program)
    scope = dataclasses.replace(scope, variables={**scope.variables, **placed_variables(context, run, attempt)})
    sources = run.spec.results
    sources = replace(sources, artifact=expand(sources.artifact, scope), url=expand(sources.url, scope))
    of_the_run = secret_values([scope.params, scope.published, program.secret_inputs])
    secrets = frozenset({*of_the_run, *scope.secrets.values(), *secrets_of_environment(context.settings)})
    return Looking(context, attempt, sources, partial(mask, secrets=secrets))
