"""`hfr role` and `hfr health`, for containers and service managers."""

import sys

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import say
from hfr_celery.errors import HfrError
from hfr_celery.queues import PULSING, Role


@click.command()
@click.argument("role", type=options.one_of(Role))
def role_command(role: str) -> None:
    """Become one of HFR's processes.

    \b
    Examples:
      HFR_REDIS_URL=redis://:password@redis:6379 hfr role control
    """
    from hfr_celery.local import roles

    sys.exit(roles.become(Role(role)))


@click.command()
@click.argument("role", type=options.one_of(PULSING), required=False)
def health_command(role: str | None) -> None:
    """Exit 0 if all work that is due is being done, or if a role does its part of every tick.

    \b
    Examples:
      hfr health
      hfr health export
    """
    from hfr_celery.local.access import open_context
    from hfr_celery.service.queries.health import check

    with open_context() as context:
        is_healthy, reason = check(context.store, Role(role) if role else None)
    if not is_healthy:
        raise HfrError(reason)
    say(reason)
