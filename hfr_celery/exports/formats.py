"""The content of the three exports."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from hfr_celery import wording
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.views import TestbedView, run_view

RUN_COLUMNS = (
    *("DUT", "Node", "Job type", "Testbed", "Run", "HFR ID", "HFR status", "HFR conclusion"),
    *("Run URL", "Run status", "Run conclusion", "Duration", "Log"),
)
TESTBED_COLUMNS = ("Name", "Status", "Run", "Run ID", "Host", "Port")

_FORMULA_STARTS = frozenset("=+-@\t\r\n")
_ROWS_PER_PIECE = 500


def runs_csv(runs: Iterable[Run], log_base: str, now: float) -> Iterator[bytes]:
    views = (run_view(run, log_base) for run in runs if not run.excluded or run.current)
    rows = (
        (
            *(run.inputs.get("dut"), run.node, run.inputs.get("job_type"), run.testbed, run.name, run.hfr_id),
            *(run.state, run.conclusion, run.url, run.github_status, run.github_conclusion),
            *(wording.clock(run.duration(now) or 0), run.log_url),
        )
        for run in views
    )
    return csv_pieces(RUN_COLUMNS, rows)


def testbeds_csv(testbeds: Iterable[TestbedView]) -> Iterator[bytes]:
    rows = ((t.name, t.status, t.holder, str(t.github_id or ""), t.host, str(t.port)) for t in testbeds)
    return csv_pieces(TESTBED_COLUMNS, rows)


def runs_json(runs: Iterable[Run], testbeds: Iterable[TestbedView], now: float) -> Iterator[bytes]:
    """One run on each line."""
    by_name = {testbed.name: _testbed(testbed) for testbed in testbeds}
    lines = (msgspec.json.encode(_record(run, by_name, now)) for run in runs)
    separator = b"\n"
    yield b"["
    while piece := b",\n".join(islice(lines, _ROWS_PER_PIECE)):
        yield separator + piece
        separator = b",\n"
    yield b"\n]\n"


def csv_pieces(columns: Sequence[str], rows: Iterator[Sequence[str | None]]) -> Iterator[bytes]:
    piece: list[Sequence[str | None]] = [columns]
    while piece:
        text = io.StringIO()
        csv.writer(text).writerows(piece)
        yield text.getvalue().encode()
        piece = [[cell and _as_text(cell) for cell in row] for row in islice(rows, _ROWS_PER_PIECE)]


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(" ")[:1] in _FORMULA_STARTS else cell


def _testbed(testbed: TestbedView) -> dict[str, Any]:
    return {
        "name": testbed.name,
        "node": testbed.node,
        "tg": {"host": testbed.host, "port": testbed.port},
        "status": testbed.status,
        "pre_reserved_by": testbed.pre_reserved_by or "",
        "job": testbed.holder,
        "run_id": str(testbed.github_id or ""),
    }


def _record(run: Run, testbeds: dict[str, dict[str, Any]], now: float) -> dict[str, Any]:
    spec, attempt = run.spec, run.deciding_attempt or _NO_ATTEMPT
    inputs = spec.inputs | attempt.late_inputs | ({attempt.id_input: attempt.hfr_id} if attempt.id_input else {})
    gone = {"name": attempt.testbed, "node": spec.node, **_REMOVED_TESTBED} if attempt.testbed else None
    record: dict[str, Any] = {
        "node": spec.node,
        "conf": {"workflow": spec.workflow, "inputs": inputs, "name": run.name, "ref": spec.ref},
        "tb": testbeds.get(attempt.testbed, gone),
        "data": {
            "gha_data": msgspec.structs.asdict(attempt.github) if attempt.github else {},
            "gha_retries": attempt.denials,
            "hfr_id": attempt.hfr_id,
            "hfr_status": run.state,
            "hfr_conclusion": run.conclusion or "",
            "hfr_duration": wording.clock((attempt.ended_at or now) - attempt.started_at if attempt.hfr_id else 0),
            "nr_of_runs": run.nr_of_runs,
        },
        "number": run.number,
        "campaign": run.campaign,
        "excluded": run.excluded,
        "prio": run.prio,
        "verdict": run.verdict,
        "no_result": attempt.no_result,
        "tests": run.test_counts,
        "history": [
            {"at": wording.iso(e.at), "from": e.source, "to": e.target, "reason": e.reason, "hfr_id": e.hfr_id}
            for e in run.history
        ],
    }
    if run.other_values:
        record["other_values"] = run.other_values
    if spec.params:
        record["params"] = spec.params
    if spec.recipe:
        record["steps_digest"] = spec.recipe
    if spec.late_inputs:
        record["planned_inputs"] = spec.inputs
    if collection := attempt.collection:
        record["collection"] = {"state": collection.state, "problem": collection.problem}
    if attempt.stages:
        record["steps"] = {name: {"verdict": s.verdict, "steps": s.steps} for name, s in attempt.stages.items()}
    return record


_NO_ATTEMPT = Attempt("", 0)
_REMOVED_TESTBED = {"tg": None, "status": "unreachable", "pre_reserved_by": "", "job": "", "run_id": ""}
