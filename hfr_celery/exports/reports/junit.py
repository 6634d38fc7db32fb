"""The report as JUnit XML: a suite for each node, and a test case for each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView
from hfr_celery.core.phrases import node_name
from hfr_celery.exports.reports.content import Report, ReportedRun

# XML cannot hold these even when they are escaped.
_ILLEGAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {Verdict.INCONCLUSIVE: "skipped", Verdict.FAIL: "failure", Verdict.CANCEL: "error", Verdict.ERROR: "error"}


def render(report: Report) -> str:
    by_node: dict[str, list[ReportedRun]] = defaultdict(list)
    for run in report.runs:
        by_node[node_name(run.view.node)].append(run)
    totals = _totals(report.runs, report.made_at)
    del totals["skipped"]  # Jenkins's schema allows it only on a suite
    root = Element("testsuites", totals, name="hfr")
    for node, runs in sorted(by_node.items()):
        suite = SubElement(root, "testsuite", _totals(runs, report.made_at), name=node)
        suite.extend(_case(run, name, node, report.made_at) for run, name in _named(runs))
    indent(root)
    text = _ILLEGAL.sub("\N{REPLACEMENT CHARACTER}", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _named(runs: Sequence[ReportedRun]) -> Iterator[tuple[ReportedRun, str]]:
    """A CI server follows a test by its name, so that must be unique, and the same in the next campaign."""
    repeats: Counter[str] = Counter()
    for run in runs:
        name = run.planned_as or run.view.name
        repeats[name] += 1
        yield run, f"{name} (repeat {repeats[name]})" if repeats[name] > 1 else name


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


def _case(reported: ReportedRun, name: str, node: str, now: float) -> Element:
    run = reported.view
    case = Element("testcase", classname=node, name=name, time=f"{run.duration(now) or 0:.3f}")
    if tag := _element_for(run):
        outcome = run.verdict if run.state is State.FINISHED else f"not finished: {run.state}"
        message = f"{outcome}: {reported.cause}" if reported.cause else outcome
        # Some servers show only the attribute, and others only the text.
        SubElement(case, tag, type=run.verdict, message=message).text = "\n".join(filter(None, (message, run.url)))
    facts = {"number": run.number, "hfr_id": run.hfr_id, "testbed": run.testbed, "run": run.url, "log": run.log_url}
    lines = (f"{key}: {value}" for key, value in (*run.inputs.items(), *facts.items()) if value)
    SubElement(case, "system-out").text = "\n".join(lines)
    return case
