"""`hfr testbed`."""

import getpass
import re
from datetime import datetime

import click

from hfr_celery import wording
from hfr_celery.cli import options
from hfr_celery.cli.health_check import check_testbed
from hfr_celery.cli.output import confirm, plain, print_json, print_lines, say, warn
from hfr_celery.core.phrases import span
from hfr_celery.errors import HfrError, InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?) *([smhd]) *"


@click.group()
def testbed_command() -> None:
    """List, hold, release, check and trust testbeds.

    \b
    Examples:
      hfr testbed list
      hfr testbed hold lf_2n_icx_testbed212 --reason "new NIC" --for 4h
    """


testbed_command.add_command(check_testbed)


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
    if not testbeds:
        warn("There are no testbeds. Each needs a .yaml file in the folder that the setting dir_testbeds names.")


@testbed_command.command()
@click.argument("name")
@click.option("--reason", required=True, help="Why, for others to read.")
@click.option("--for", "duration", metavar="TIME", help="From when the machine is taken, such as 90m, 4h or 2d.")
@click.option("--start", metavar="WHEN", help="Not before then: '2027-01-31 09:00', or a time from now such as 2h.")
@click.option("--by", metavar="NAME", help="Who holds it. By default, your user name.")
@click.option("--replace", is_flag=True, help="Replace the hold that the testbed has.")
def hold(name: str, reason: str, duration: str | None, start: str | None, by: str | None, replace: bool) -> None:
    """Reserve a testbed, or any machine of a node, as soon as it is free.

    It is a real reservation, so every job keeps off. It ends at its time, or with `hfr testbed release`.

    \b
    Examples:
      hfr testbed hold lf_2n_icx_testbed212 --reason "new NIC" --for 4h
      hfr testbed hold 2n-icx --reason debugging --start "2027-01-31 09:00" --for 2h
    """
    from hfr_celery.local.watching import open_watched, wait_for_hold
    from hfr_celery.service.commands import holding

    seconds = None if duration is None else _seconds(duration)
    with open_watched(name) as context:
        store, lab = context.store, context.store.lab.layout()
        testbed, _ = holding.find_target(lab, name)
        earlier = store.orders.holds().get(testbed.machine) if testbed else None
        begins = None if start is None else _start(start, store.control.now())
        who = _user_name() if by is None else by
        order = holding.hold(context, name, reason, seconds, by=who, start=begins, replace=replace)
        granted = None if order.start else wait_for_hold(store, order)
    if earlier:
        is_replaced = not order.start and (replace or earlier.gives_way)
        say(f"{name} {'was' if is_replaced else 'is already'} {wording.hold(earlier)}.")
    if granted:
        say(f"{lab.testbed_name(granted[0], order.node)} is {wording.hold(granted[1])}.")
    else:
        when = f"from {wording.moment(order.start)} on" if order.start else "once HFR sees it free"
        lasting = f"for {span(seconds)} from when it is taken" if seconds else "until it is released"
        say(f"{name if testbed else f'A machine of {name}'} will be held {when}, {lasting}.")


@testbed_command.command()
@click.argument("name")
@options.yes
def release(name: str, yes: bool) -> None:
    """End a hold; or else remove whatever reservation the testbed has.

    \b
    Examples:
      hfr testbed release lf_2n_icx_testbed212
    """
    from hfr_celery.local.watching import open_watched, wait_for_machine, wait_for_orders
    from hfr_celery.service.commands import holding, testbed_control

    with open_watched(name) as context:
        store = context.store
        testbed, _ = holding.find_target(store.lab.layout(), name)
        if ended := holding.end_hold(context, name):
            wait_for_orders(store)
            say(f"The hold on {name} is ended. It was {wording.hold(ended)}.")
            return
        if not testbed:
            raise InputError(f"no hold has asked for the node {name}; name a testbed")
        if not (reservation := testbed_control.removable_reservation(store, name)):
            say(f"{name} is not reserved.")
            return
        holder, age = ", ".join(reservation.files) or "no name given", store.control.now() - reservation.since
        summary = f"This removes the reservation of {name} ({holder}), seen for {span(age)}."
        confirm([plain(summary), "If its job is alive, another job can then disturb it."], yes)
        testbed_control.remove_reservation(store, name, reservation)
        if wait_for_machine(store, name, lambda machine: machine.reservation != reservation).reservation == reservation:
            raise HfrError(store.notices.problems().get("reservations") or f"{name} is still reserved")
    say(f"That reservation of {name} is gone.")


@testbed_command.command()
@click.argument("name")
@options.yes
def trust(name: str, yes: bool) -> None:
    """Accept the changed host key of a testbed, or of another HOST:PORT.

    It then holds for watching the testbed and for Run.CliSsh alike.

    \b
    Examples:
      hfr testbed trust lf_2n_icx_testbed212
    """
    from hfr_celery.local.watching import open_watched
    from hfr_celery.service.commands import testbed_control

    with open_watched(name) as context:
        key = testbed_control.refused_key(context.store, name)
        confirm([f"{key.address} now has the key {key.fingerprint}. HFR will send it the login."], yes)
        context.store.host_keys.trust(key)
    say(f"The new key of {name} is trusted.")


def _seconds(text: str) -> float:
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise InputError(f"--for takes a time such as 45s, 90m, 4h or 1d12h, not '{text}'")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))


def _start(text: str, now: float) -> float:
    try:
        return now + _seconds(text)
    except InputError:
        try:
            return datetime.fromisoformat(text.strip()).timestamp()
        except (ValueError, OverflowError):
            raise InputError(f"--start takes 2027-01-31 09:00, or a time from now such as 2h, not '{text}'") from None


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have none
        return ""
