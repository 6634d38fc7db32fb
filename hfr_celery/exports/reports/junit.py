"""The report as JUnit XML: a suite for each node, and a test case for each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hfr_celery import wording
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView
from hfr_celery.exports.reports.content import Report, ReportedRun

# XML cannot hold these even when they are escaped.
_ILLEGAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {Verdict.INCONCLUSIVE: "skipped", Verdict.FAIL: "failure", Verdict.CANCEL: "error", Verdict.ERROR: "error"}


def render(report: Report) -> str:
    by_node: dict[str, list[ReportedRun]] = defaultdict(list)
    for run in report.runs:
        by_node[wording.node_name(run.view.node)].append(run)
    root = Element("testsuites", _totals(report.runs, report.made_at), name="hfr")
    for node, runs in sorted(by_node.items()):
        suite = SubElement(root, "testsuite", _totals(runs, report.made_at), name=node)
        suite.extend(_case(run, node, report.made_at) for run in runs)
    indent(root)
    text = _ILLEGAL.sub("\N{REPLACEMENT CHARACTER}", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _element_for(run: RunView) -> str | None:
    return _ELEMENTS.get(run.verdict) if run.state is State.FINISHED else "skipped"


def _totals(runs: Sequence[ReportedRun], now: float) -> dict[str, str]:
    counts = Counter(_element_for(run.view) for run in runs)
    return {
        "tests": str(len(runs)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(run.view.duration(now) or 0 for run in runs):.3f}",
    }


def _case(reported: ReportedRun, node: str, now: float) -> Element:
    run = reported.view
    case = Element("testcase", classname=node, name=f"{run.name} #{run.number}", time=f"{run.duration(now) or 0:.3f}")
    if tag := _element_for(run):
        outcome = run.verdict if run.state is State.FINISHED else f"not finished: {run.state}"
        SubElement(case, tag, message=f"{outcome}: {reported.cause}" if reported.cause else outcome)
    facts = {"hfr_id": run.hfr_id, "testbed": run.testbed, "run": run.url, "log": run.log_url}
    lines = (f"{key}: {value}" for key, value in (*run.inputs.items(), *facts.items()) if value)
    SubElement(case, "system-out").text = "\n".join(lines)
    return case
