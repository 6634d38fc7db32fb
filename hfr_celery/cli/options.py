"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from hfr_celery.core.campaigns.naming import campaign_name
from hfr_celery.core.model.runs import Exclusion, State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.selection import input_criterion

FILE = click.Path(path_type=Path, readable=False)  # the readers say what is wrong with it
PORT = click.IntRange(1, 65535)
PRIO = click.IntRange(1, 9)

plan = click.argument("plan", type=FILE, required=False)
params = click.option("--param", "params", multiple=True, metavar="K=V", help="Sets @[Params.K]. It can be repeated.")
campaign = click.option(
    "--campaign", type=campaign_name, metavar="NAME", help="The campaign; `hfr campaigns` lists them."
)
waivers = click.option("--waivers", type=FILE, help="The waivers file. By default, waivers.yaml beside the plan.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def one_of(choices: Iterable[str]) -> click.Choice[str]:
    return click.Choice([str(choice) for choice in choices], case_sensitive=False)


def run_criteria(command: Callable[..., None]) -> Any:
    """Adds the fields of a `Selection`."""
    for option in (
        campaign,
        click.option(
            "--gate", "gates", multiple=True, metavar="ID", help="The runs of this gate that have not passed."
        ),
        click.option("--testbed", "testbeds", multiple=True, metavar="NAME", help="Runs on this testbed's machine."),
        click.option("--state", "states", multiple=True, type=one_of([*State, *Exclusion]), help="Runs in this state."),
        click.option(
            "--input",
            "inputs",
            multiple=True,
            type=input_criterion,
            metavar="KEY=PATTERN",
            help="Runs whose input fits.",
        ),
        click.option("--no-result", is_flag=True, help="Runs that have finished without a result."),
        click.option("--verdict", "verdicts", multiple=True, type=one_of(Verdict), help="Runs with this verdict."),
        click.option("--name", metavar="PATTERN", help="Runs whose name fits; * and ? are wild."),
        click.option("--node", "nodes", multiple=True, metavar="NODE", help="Runs of this node."),
        click.argument("runs", nargs=-1, metavar="[RUN]..."),
    ):
        command = option(command)
    return command
