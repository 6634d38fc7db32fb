"""`hfr campaigns` and `hfr gate`."""

import click

from hfr_celery import wording
from hfr_celery.cli import options
from hfr_celery.cli.output import confirm, print_json, print_lines, say, table
from hfr_celery.core.labels import label
from hfr_celery.core.model.runs import Exclusion, State
from hfr_celery.core.phrases import counted


@click.group(invoke_without_command=True)
@options.as_json
@click.pass_context
def campaigns_command(ctx: click.Context, as_json: bool) -> None:
    """List the campaigns, finished ones too, or delete one.

    \b
    Examples:
      hfr campaigns
      hfr campaigns delete rls2602
    """
    if ctx.invoked_subcommand:
        return
    from hfr_celery.local.access import open_context
    from hfr_celery.service.queries.campaigns import campaign_view, every_campaign

    with open_context() as context:
        views = [campaign_view(reader) for reader in every_campaign(context)]
    if as_json:
        print_json(views)
        return
    rows = (
        (
            *(view.name, wording.moment(view.started_at)),
            wording.moment(view.finished_at) if view.finished and view.finished_at else "under way",
            f"{view.progress.states[State.FINISHED]:,} of {view.progress.total:,}",
            view.verdict,
            f"{label(view.params)} (other values in {counted(view.with_other_values, 'run')})".lstrip()
            if view.with_other_values
            else label(view.params),
        )
        for view in views
    )
    print_lines(table(("Campaign", "Began", "Finished", "Runs finished", "Verdict", "Parameters"), rows))


@campaigns_command.command("delete")
@click.argument("name")
@options.yes
def delete_command(name: str, yes: bool) -> None:
    """Delete a finished campaign for good, with its step logs and files."""
    from hfr_celery.local.access import open_context
    from hfr_celery.service.campaigns import keeping

    with open_context() as context:
        tally = keeping.finished_campaign(context, name).tally()
    runs = counted(tally.total + sum(tally.overall[why] for why in Exclusion), "run")
    confirm([f"This deletes the campaign {name} for good: {runs}, with their step logs and files."], yes)
    with open_context() as context:
        keeping.delete(context, name)
    say(f"Deleted the campaign {name}.")


@click.group()
def gate_command() -> None:
    """List the gates, or open one that has not passed.

    A gate is a plan entry with an `id` that others name under `needs`.

    \b
    Examples:
      hfr gate list
      hfr gate open smoke
    """


@gate_command.command("list")
@options.campaign
@options.as_json
def list_command(campaign: str | None, as_json: bool) -> None:
    """Show how each gate stands."""
    from hfr_celery.local.access import open_context
    from hfr_celery.service.commands.gates import gates_of

    with open_context() as context:
        gates = gates_of(context, campaign)
    if as_json:
        print_json(gates)
    else:
        rows = ((gate.id, gate.campaign, gate.state, gate.passed, gate.failed, gate.pending) for gate in gates)
        print_lines(table(("Gate", "Campaign", "State", "Passed", "Not passed", "To come"), rows))


@gate_command.command("open")
@click.argument("gate_id", metavar="ID")
@options.campaign
@options.as_json
def open_command(gate_id: str, campaign: str | None, as_json: bool) -> None:
    """Let the runs behind a gate start, although it has not passed. Its own verdicts still count."""
    from hfr_celery.local.access import open_context
    from hfr_celery.service.commands.gates import override

    with open_context() as context:
        gate = override(context, gate_id, campaign)
    if as_json:
        print_json(gate)
    else:
        say(f"The gate {gate.id} of {gate.campaign} is open.")
