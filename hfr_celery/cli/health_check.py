"""`hfr testbed check`."""

import sys
import time
from typing import TYPE_CHECKING

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import print_json, say, warn
from hfr_celery.errors import HfrError, InputError

if TYPE_CHECKING:
    from hfr_celery.core.model.health_checks import CheckResult
    from hfr_celery.core.model.lab import Testbed
    from hfr_celery.service.context import ServiceContext
    from hfr_celery.service.queries.health_checks import CheckDetails

_POLL = 0.2


@click.command("check")
@click.argument("name")
@options.as_json
def check_testbed(name: str, as_json: bool) -> None:
    """Run a testbed's health check, as soon as its machine is free.

    A machine that passes returns from an automatic hold, and one that fails stays out. The exit code is 0 or 1.

    \b
    Examples:
      hfr testbed check lf_2n_icx_testbed212
    """
    from hfr_celery.cli.step_logs import log_lines
    from hfr_celery.local.watching import open_watched, wait_for_orders
    from hfr_celery.service.commands.health_checks import request_check, withdraw_check
    from hfr_celery.service.control.health_checks import has_steps_worker

    with open_watched(name) as context:
        if not has_steps_worker(context.store, context.store.control.conditions()):
            context.store.control.set_policy(context.settings.policy)
        asked_at, testbed = context.store.control.now(), request_check(context, name)
        try:
            details, result = _follow(context, testbed, asked_at)
        finally:
            withdraw_check(context, testbed)
            wait_for_orders(context.store)
    if result.fault:
        raise InputError(f"the health check cannot run: {result.fault}")
    if as_json:
        print_json(details)
    else:
        say("\n".join(log_lines(details.log, details.failures)))
        out = f" It stays out until it passes, or until `hfr testbed release {name}`." if result.keeps_out else ""
        say(f"{name} {'failed' if result.has_failed else 'passed'} its health check ({result.verdict}).{out}")
    sys.exit(int(result.has_failed))


def _follow(context: "ServiceContext", testbed: "Testbed", asked_at: float) -> tuple["CheckDetails", "CheckResult"]:
    """Waits for the check to end. While no steps worker is running, it is run here."""
    from hfr_celery.service.commands.testbed_control import find_testbed
    from hfr_celery.service.control.health_checks import has_steps_worker
    from hfr_celery.service.queries.health_checks import check_details

    store = context.store
    reservation = find_testbed(store, testbed.name)[1].reservation
    if reservation and store.lab.own_files().hold not in reservation.files:
        warn(f"{testbed.name} is in use, so its check waits for it. Ctrl-C gives up.")
    while True:
        details = check_details(store, testbed)
        if details.result and details.result.ended_at >= asked_at and not (details.pending and details.pending.worker):
            return details, details.result
        if not details.pending:
            raise HfrError(f"the hold on {testbed.name} was ended before its check was")
        if not has_steps_worker(store, store.control.conditions()):
            _run_here(context, testbed.machine)
        time.sleep(_POLL)


def _run_here(context: "ServiceContext", machine: str) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from hfr_celery.core.placement.health_checks import check_leases
    from hfr_celery.service.stages.health_check import run_due_check

    conditions = context.store.control.conditions()
    context.store.orders.change_holds(lambda holds: check_leases(holds, conditions.policy, conditions.now))
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(run_due_check, context, machine).result()
        except KeyboardInterrupt:
            context.stopping.set()
            raise
