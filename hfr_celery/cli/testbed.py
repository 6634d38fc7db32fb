"""`hfr testbed`."""

import re

import click

from hfr_celery import wording
from hfr_celery.cli import options
from hfr_celery.cli.output import confirm, plain, print_json, print_lines, say
from hfr_celery.errors import HfrError, InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?) *([smhd]) *"


@click.group()
def testbed_command() -> None:
    """List, hold, release and trust testbeds.

    \b
    Examples:
      hfr testbed list
      hfr testbed hold lf_2n_icx_testbed212 --reason "new NIC" --for 4h
    """


@testbed_command.command("list")
@options.as_json
def list_testbeds(as_json: bool) -> None:
    """List the testbeds, and who has each.

    \b
    Examples:
      hfr testbed list --json
    """
    from hfr_celery.cli.display import testbed_table
    from hfr_celery.local.watching import open_watched
    from hfr_celery.service.queries.testbeds import testbed_views

    with open_watched() as context:
        testbeds, now = testbed_views(context.store), context.store.control.now()
    if as_json:
        print_json(testbeds)
    else:
        print_lines(testbed_table(testbeds, now))


@testbed_command.command()
@click.argument("name")
@click.option("--reason", required=True, help="Why, for others to read.")
@click.option("--for", "time", metavar="TIME", help="Such as 90m, 4h or 2d.")
def hold(name: str, reason: str, time: str | None) -> None:
    """Reserve a testbed's machine as soon as its current job ends.

    It is a real reservation, so every job keeps off. It ends at its time, or with `hfr testbed release`.

    \b
    Examples:
      hfr testbed hold lf_2n_icx_testbed212 --reason "new NIC" --for 4h
    """
    from hfr_celery.local.watching import open_watched, wait_for_machine
    from hfr_celery.service.commands import testbed_control

    seconds = None if time is None else _seconds(time)
    with open_watched(name) as context:
        order = testbed_control.hold(context, name, reason, seconds)
        machine = wait_for_machine(context.store, name, lambda machine: not machine.is_free)
        is_held = machine.reservation and context.store.lab.own_files().hold in machine.reservation.files
    until = f"until {wording.moment(order.until)}" if order.until else "until it is released"
    say(f"{name} is held {until}." if is_held else f"{name} will be held once HFR sees it free, {until}.")


@testbed_command.command()
@click.argument("name")
@options.yes
def release(name: str, yes: bool) -> None:
    """End a hold; or else remove whatever reservation the testbed has.

    \b
    Examples:
      hfr testbed release lf_2n_icx_testbed212
    """
    from hfr_celery.local.watching import open_watched, wait_for_machine
    from hfr_celery.service.commands import testbed_control

    with open_watched(name) as context:
        store = context.store
        if testbed_control.end_hold(context, name):
            own = store.lab.own_files().hold
            wait_for_machine(
                store, name, lambda machine: not (machine.reservation and own in machine.reservation.files)
            )
            say(f"The hold on {name} is ended.")
            return
        if not (reservation := testbed_control.removable_reservation(store, name)):
            say(f"{name} is not reserved.")
            return
        holder, age = ", ".join(reservation.files) or "no name given", store.control.now() - reservation.since
        summary = f"This removes the reservation of {name} ({holder}), seen for {wording.span(age)}."
        confirm([plain(summary), "If its job is alive, another job can then disturb it."], yes)
        testbed_control.remove_reservation(store, name, reservation)
        if wait_for_machine(store, name, lambda machine: machine.reservation != reservation).reservation == reservation:
            raise HfrError(store.notices.problems().get("reservations") or f"{name} is still reserved")
    say(f"That reservation of {name} is gone.")


@testbed_command.command()
@click.argument("name")
@options.yes
def trust(name: str, yes: bool) -> None:
    """Accept a testbed's changed host key.

    \b
    Examples:
      hfr testbed trust lf_2n_icx_testbed212
    """
    from hfr_celery.local.watching import open_watched
    from hfr_celery.service.commands import testbed_control

    with open_watched(name) as context:
        _, machine = testbed_control.find_testbed(context.store, name)
        if not machine.offered_key:
            raise InputError(f"{name} has not shown a changed host key")
        confirm([f"{name} now has the key {machine.offered_key}. HFR will send it the testbed's login."], yes)
        testbed_control.trust(context.store, name, machine.offered_key)
    say(f"The new key of {name} is trusted.")


def _seconds(text: str) -> float:
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise InputError(f"--for takes a time such as 45s, 90m, 4h or 1d12h, not '{text}'")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))
