"""`hfr check`."""

from collections.abc import Sequence
from pathlib import Path

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import print_json, print_lines, say, table, warn
from hfr_celery.core.phrases import counted
from hfr_celery.errors import InputError

_SHORT_QUEUE = 20  # runs that are listed one by one


@click.command()
@options.plan
@click.option("--offline", is_flag=True, help="Contact nothing; needs no GitHub settings.")
@click.option("--all", "show_all", is_flag=True, help="List every run and every fault, not each job and cause once.")
@options.params
@options.as_json
def check_command(plan: Path | None, offline: bool, show_all: bool, params: Sequence[str], as_json: bool) -> None:
    """Check the files, and show the queue that they make.

    Every fault is reported at once, with its file and line. Nothing is started or changed.

    \b
    Examples:
      hfr check
      hfr check release.yaml --offline --param branch=rls2606
    """
    from hfr_celery.config.descriptor import parse_params
    from hfr_celery.config.environment import Environment
    from hfr_celery.config.notifiers import notifiers
    from hfr_celery.config.settings import settings_if_any
    from hfr_celery.core.labels import label, unnamed_inputs
    from hfr_celery.planning.local import check_against_github, check_waivers, read_local_batch
    from hfr_celery.planning.reading import raise_faults
    from hfr_celery.planning.summary import by_cause, by_job

    environment = Environment.read()
    settings = settings_if_any(environment.config_path)
    batch = read_local_batch(plan, settings, parse_params(params))
    check_waivers(batch)
    try:
        if not offline:
            check_against_github(batch, environment)
        raise_faults(batch)
    except InputError as error:
        raise InputError(*error.faults) if show_all else error from None
    if settings:
        notifiers(settings)
    for warning in dict.fromkeys(batch.warnings) if show_all else by_cause(batch.warnings):
        warn(f"warning: {warning}")
    if as_json:
        print_json(
            [
                {"node": s.node, "workflow": s.workflow, "name": s.name, "ref": s.ref, "inputs": s.inputs, "prio": prio}
                for s, prio, _ in batch.runs
            ]
        )
        return
    if show_all or len(batch.runs) <= _SHORT_QUEUE:
        by_node = sorted(batch.runs, key=lambda run: run.spec.node)
        rows = ((s.node, prio, s.name, label(unnamed_inputs(s))) for s, prio, _ in by_node)
        print_lines(table(("Node", "Prio", "Name", "Inputs"), rows))
    else:
        print_lines(table(("Node", "Prio", "Job", "Runs", "Inputs"), by_job(batch.runs)))
        say("`hfr check --all` lists every run.")
    nodes = len({run.spec.node for run in batch.runs})
    say(f"\n{batch.document.source}: {counted(len(batch.runs), 'run')} on {counted(nodes, 'node')}")
