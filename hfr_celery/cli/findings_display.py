"""Tests and their findings as lines for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from hfr_celery.cli.output import plain, table
from hfr_celery.core.findings.comparison import DurationMove, Pair
from hfr_celery.core.findings.judging import Finding
from hfr_celery.core.findings.rows import ComparedRow, FindingChange, Group, JobTests, Row, grouped
from hfr_celery.core.findings.sign_off import Gap
from hfr_celery.core.phrases import counted, node_name
from hfr_celery.exports import phrases

_ROWS_OF_A_GROUP = 5
_RUNS_TOLD = 8
_COLOURS = {Finding.FAILS: "red", Finding.FAILS_ON_TESTBED: "red", Finding.FLAKY: "yellow", Finding.PASSES: "green"}


def group_lines(rows: Sequence[Row]) -> Iterator[str]:
    """What is excused comes last, as one line for each waiver."""
    for group in grouped(row for row in rows if not row.waiver):
        first = group.first
        finding = click.style(first.finding, fg=_COLOURS.get(first.finding), bold=True)
        cause = "" if first.finding is Finding.PASSES else f": {phrases.cause(group)}"
        blamed = f" {first.testbed}" if first.testbed else ""
        yield finding + plain(f"{blamed}, {counted(len(group.rows), 'test')}{cause}")
        yield from (plain(f"  {line}") for line in _details(group))
        yield ""
    for waiver, count in Counter(row.waiver for row in rows if row.waiver).most_common():
        yield plain(" ".join(f"known, {counted(count, 'test')}: {waiver.ticket}, {waiver.reason}".split()))


def _details(group: Group) -> Iterator[str]:
    for row in group.rows[:_ROWS_OF_A_GROUP]:
        share = f", failed {row.failed} of {row.failed + row.passed}" if row.failed else ""
        yield f"{row.test}  ({phrases.job(row.job, row.node)}{share})"
    if (more := len(group.rows) - _ROWS_OF_A_GROUP) > 0:
        yield f"and {more:,} more; {counted(len(group.jobs), 'job')} in all"
    if runs := group.failed_runs:
        yield f"in run{'s' * (len(runs) > 1)} {phrases.some(list(map(str, runs)), _RUNS_TOLD)}"


def row_table(rows: Sequence[Row]) -> list[str]:
    heading = ["Node", "Job", "Test", "Passed", "Failed", "Skipped", "Finding", "Ticket", "Message"]
    cells = (
        [
            *([row.change] if isinstance(row, ComparedRow) else []),
            *(node_name(row.node), row.job, row.test, row.passed, row.failed, row.skipped),
            f"{row.finding} {row.testbed}" if row.testbed else row.finding,
            *(row.waiver and row.waiver.ticket, row.message.partition("\n")[0]),
        ]
        for row in rows
    )
    return table(["Change", *heading] if rows and isinstance(rows[0], ComparedRow) else heading, cells)


def change_lines(rows: Sequence[ComparedRow]) -> Iterator[str]:
    for change in FindingChange:
        if changed := [row for row in rows if row.change is change]:
            yield click.style(f"== {change.capitalize()}: {counted(len(changed), 'test')}", bold=True)
            yield from group_lines(changed)
    still = sum(row.change is None and row.failed > 0 for row in rows)
    yield f"Tests: {phrases.changes(Counter(row.change for row in rows if row.change))}; {still:,} failed in both."


def duration_lines(moves: Sequence[DurationMove]) -> list[str]:
    if not moves:
        return ["No job's duration has moved a lot."]
    rows = ((node_name(move.node), move.job, phrases.duration(move)) for move in moves)
    return ["", *table(("Node", "Job", "Duration has moved"), rows)]


def gap_notes(jobs: Sequence[JobTests], gaps: Sequence[Gap]) -> list[str]:
    """What the rows leave out."""
    if not jobs:
        return ["No run that counts is among those chosen. Withdrawn and superseded ones are not judged."]
    if not any(run.spec.results for tested in jobs for run in tested.job.runs):
        return ["None of these runs collects tests. `results` in the plan says where they are."]
    return [f"Besides: {', '.join(phrases.lacks(gaps))}. `hfr report` lists them."] if gaps else []


def pair_notes(pairs: Sequence[Pair], old: str, new: str) -> Iterator[str]:
    if awaited := sum(pair.is_awaited for pair in pairs):
        yield f"Not compared: {counted(awaited, 'job')} of which {new} has no tests so far."
    if not any(pair.old and pair.new for pair in pairs):
        yield f"{old} and {new} have no job in common."
