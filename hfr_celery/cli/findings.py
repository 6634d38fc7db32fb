"""`hfr tests` and `hfr compare`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import print_json, print_lines, warn
from hfr_celery.core.model.runs import Run
from hfr_celery.core.selection import Selection
from hfr_celery.errors import InputError

_every = click.option("--all", "every", is_flag=True, help="List every test, one on each line.")
_pattern = click.option("--test", "pattern", metavar="PATTERN", help="Only tests whose name fits, one on each line.")


@click.command()
@options.run_criteria
@_pattern
@_every
@options.waivers
@options.as_json
def tests_command(pattern: str | None, every: bool, waivers: Path | None, as_json: bool, **criteria: Any) -> None:
    """List the tests that fail, are flaky or are skipped.

    Each test of each job is judged across the chosen runs. Failures with one cause are shown as one.

    \b
    Examples:
      hfr tests
      hfr tests --node 2n-icx --test '*ethip4*'
      hfr tests --all --json
    """
    from hfr_celery.cli import findings_display as display
    from hfr_celery.core.findings.patterns import fits_test
    from hfr_celery.core.findings.rows import rows_of
    from hfr_celery.core.findings.sign_off import gaps_in
    from hfr_celery.exports import phrases
    from hfr_celery.local.access import open_context
    from hfr_celery.service.commands.operating import select
    from hfr_celery.service.queries.campaigns import read_campaign
    from hfr_celery.service.queries.findings import JobReader, excuses_for

    selection = Selection(**criteria)
    is_whole = selection.criteria <= {"campaign"}
    with open_context() as context:
        chosen = None if is_whole else list(select(context, selection))
        reader = read_campaign(context, _campaign_of(chosen) if chosen else selection.campaign)
        runs, excuses = list(reader.runs()), excuses_for(context, reader.campaign, waivers)
    numbers = None if chosen is None else {run.number for run in chosen}
    jobs = JobReader(context.environment.state_dir).jobs(runs, numbers)
    rows = [row for row in rows_of(jobs, excuses, every=every) if not pattern or fits_test(row.test, pattern)]
    notes = display.gap_notes(jobs, list(gaps_in(jobs, excuses)))
    if excuses and is_whole:
        notes += phrases.idle_waivers(excuses)
    if as_json:
        print_json(rows)
    else:
        total = phrases.findings(sum((tested.findings.counts for tested in jobs), Counter()))
        print_lines([*(display.row_table(rows) if every or pattern else display.group_lines(rows)), total])
    for note in notes:
        warn(note)


def _campaign_of(runs: Sequence[Run]) -> str:
    first, *others = dict.fromkeys(run.campaign for run in runs)
    if others:
        raise InputError(f"those runs are of several campaigns ({', '.join((first, *others))}); choose those of one")
    return first


@click.command()
@click.argument("old")
@click.argument("new")
@_pattern
@_every
@click.option("--durations", is_flag=True, help="List only the jobs whose duration has moved a lot.")
@options.waivers
@options.as_json
def compare_command(
    old: str, new: str, pattern: str | None, every: bool, durations: bool, waivers: Path | None, as_json: bool
) -> None:
    """Say what broke, what was mended, and what takes longer, from one campaign to another.

    OLD and NEW are names from `hfr campaigns`. Jobs are matched across branches.

    \b
    Examples:
      hfr compare rc1 rc2
      hfr compare rc1 rc2 --json | jq '.[] | select(.change == "broke")'
    """
    from hfr_celery.cli import findings_display as display
    from hfr_celery.core.findings import comparison
    from hfr_celery.core.findings.patterns import fits_test
    from hfr_celery.local.access import open_context
    from hfr_celery.service.queries.campaigns import read_campaign
    from hfr_celery.service.queries.findings import JobReader, excuses_for

    with open_context() as context:
        readers = [read_campaign(context, name) for name in (old, new)]
        runs = [list(reader.runs()) for reader in readers]
        excuses = excuses_for(context, readers[1].campaign, waivers)
    pairs = comparison.paired(*map(JobReader(context.environment.state_dir).jobs, runs))
    moves = comparison.duration_moves(pairs)
    if durations:
        if as_json:
            print_json(moves)
        else:
            print_lines(display.duration_lines(moves))
        return
    compared = comparison.compared_rows(pairs, excuses, every=every)
    rows = [row for row in compared if not pattern or fits_test(row.test, pattern)]
    if as_json:
        print_json(rows)
    elif every or pattern:
        print_lines(display.row_table(rows))
    else:
        print_lines([*display.change_lines(rows), *display.duration_lines(moves)])
    for note in display.pair_notes(pairs, old, new):
        warn(note)
