"""The report as a spreadsheet: one row for each run."""

from collections.abc import Sequence

from hfr_celery import wording
from hfr_celery.exports.formats import csv_pieces
from hfr_celery.exports.reports.content import Report, ReportedRun

_OF_THE_RUN = ("Number", "Name", "Node", "Workflow", "Ref", "State", "Verdict", "Why", "Testbed", "HFR ID")
_OF_ITS_END = ("Started", "Ended", "Duration", "Total", "Passed", "Failed", "Skipped", "Failed tests", "Run URL", "Log")
_LONGEST_CELL = 32_000  # Excel breaks a longer one over several rows


def render(report: Report) -> str:
    keys = list(dict.fromkeys(key for run in report.runs for key in run.view.inputs))
    taken = {*_OF_THE_RUN, *_OF_ITS_END}
    columns = (*_OF_THE_RUN, *(f"input {key}" if key in taken else key for key in keys), *_OF_ITS_END)
    return b"".join(csv_pieces(columns, (_row(run, keys, report.made_at) for run in report.runs))).decode()


def _row(reported: ReportedRun, keys: Sequence[str], now: float) -> list[str | None]:
    run, counts, seconds = reported.view, reported.tests, reported.view.duration(now)
    return [
        *(str(run.number), run.name, run.node, run.workflow, run.ref, run.state, run.verdict, reported.cause),
        *(run.testbed, run.hfr_id, *map(run.inputs.get, keys)),
        *(None if at is None else wording.iso(at) for at in (run.started_at, run.ended_at)),
        None if seconds is None else wording.clock(seconds),
        *(map(str, (counts.total, counts.passed, counts.failed, counts.skipped)) if counts else [None] * 4),
        *(_joined(reported.failed_tests), run.url, run.log_url),
    ]


def _joined(tests: Sequence[str]) -> str:
    if len(text := "; ".join(tests)) <= _LONGEST_CELL:
        return text
    return f"{text[:_LONGEST_CELL].rpartition('; ')[0]}; and more, which `hfr tests` lists"
