from csv import DictReader
from datetime import date
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from hfr_celery.core.findings.sign_off import sign_off
from hfr_celery.core.findings.waivers import Excuses, Waiver
from hfr_celery.core.forecast.usage import Use
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.collection import Counts
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView
from hfr_celery.exports.reports import csv, html, junit, markdown
from hfr_celery.exports.reports.content import MachineUse, Report, ReportedRun, Try
from tests.unit.findings.campaigns import campaign, job

MARKUP = r"<script>alert(1)</script> | *a* _b_ `c` [d](https://example.org) ![e](f) &amp; ~~g~~ \ {{ 1 }}"


def run(number, verdict=Verdict.PASS, *, node="2n-icx", name="perf", cause="", earlier=(), **more):
    state = State.QUEUED if verdict is Verdict.NOT_SET else State.FINISHED
    inputs = more.pop("inputs", {})
    view = RunView(
        number,
        name,
        node,
        "perf.yml",
        "master",
        inputs,
        5,
        state,
        False,
        verdict,
        None,
        1,
        unnamed_inputs=inputs,
        **more,
    )
    return ReportedRun(view, cause, list(earlier), job=name, has_result=view.state is State.FINISHED)


def report(*runs, machines=(), finished_at=11_000, signed=None):
    of = Campaign("id", 1000, finished_at=finished_at, name="rc2", params={"build": "7"})
    return Report(21_000, of, Verdict.FAIL, list(runs), list(machines), signed or sign_off([], None), [])


class Page(HTMLParser):
    """What a reader sees: the text, each section's rows, and where the links lead."""

    def __init__(self, source):
        super().__init__()
        self.text, self.tables, self.links, self.tags = "", {}, [], set()
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag in ("h2", "td", "th"):
            self._start = len(self.text)
        elif tag == "tr":
            self._rows.append([])
        elif tag == "a":
            self.links.append(dict(attrs)["href"])

    def handle_data(self, data):
        self.text += data

    def handle_endtag(self, tag):
        if tag == "h2":
            self._rows = self.tables[self.text[self._start :]] = []
        elif tag in ("td", "th"):
            self._rows[-1].append(" ".join(self.text[self._start :].split()))


@pytest.fixture(params=["markdown", "html"])
def read(request):
    if request.param == "html":
        return lambda content: Page(html.render(content))
    return lambda content: Page(MarkdownIt().enable(["table", "strikethrough"]).render(markdown.render(content)))


def test_verdicts_are_counted_by_node_and_by_job(read):
    runs = run(1), run(2, Verdict.FAIL, name="soak"), run(3, node="2n-emr"), run(4, Verdict.NOT_SET)
    page = read(report(*runs, finished_at=None))
    assert "Not finished. Verdict so far: Fail. 3 of 4 runs" in page.text
    assert page.tables["Verdicts by node"] == [
        ["Node", "Runs", "Pass", "Fail", "Unfinished", "Results"],
        ["2n-emr", "1", "1", "0", "0", "1 of 1 result"],
        ["2n-icx", "3", "1", "1", "1", "2 of 3 results"],
        ["All", "4", "2", "1", "1", "3 of 4 results"],
    ]
    assert ["2n-icx", "soak", "1", "0", "1", "0", "1 of 1 result"] in page.tables["Verdicts by job"]


def test_failures_and_re_runs_are_listed_with_their_links(read):
    links = ["https://example.org/runs/2", "https://example.org/logs/2", "https://example.org/runs/1"]
    failed = run(2, Verdict.FAIL, cause="it broke", inputs={"suite": "#a"}, testbed="t", url=links[0], log_url=links[1])
    page = read(report(run(1, earlier=[Try("0123456789", Verdict.CANCEL, links[2])]), failed))
    assert page.tables["What failed"][1:] == [["2", "perf", "suite=#a", "Fail", "t", "it broke", "run, log"]]
    assert page.tables["Re-runs"][1:] == [["1", "perf", "0123456789 (Cancel)", "Pass"]]
    assert page.links == links


def test_a_machine_was_idle_for_the_rest_of_the_campaign(read):
    machine = MachineUse(["a", "b"], {Use.OURS: 6000, Use.OTHERS: 1200, Use.UNREACHABLE: 1800})
    heading, row = read(report(run(1), machines=[machine])).tables["Use of the machines"]
    assert dict(zip(heading, row, strict=True)) == {
        "Machine": "a, b",
        "Our runs": "60% (1 h 40 min)",
        "Other people's": "12% (20 min)",
        "Held": "0%",
        "Idle": "10% (16 min)",
        "Unreachable": "18% (30 min)",
        "Not watched": "0%",
    }


def test_users_text_stays_text(read):
    odd_address = 'https://example.org/a b)"><img src=x>'
    failed = run(1, Verdict.FAIL, name=MARKUP, cause="one\n# two", url="javascript:alert(1)", log_url=odd_address)
    page = read(report(failed))
    assert page.tables["What failed"][1:] == [["1", MARKUP, "", "Fail", "", "one # two", "log"]]
    assert [unquote(link) for link in page.links] == [odd_address]
    assert not page.tags & {"script", "img", "em", "code", "s"}


def test_the_page_to_sign_tells_new_failures_from_old_known_and_flaky_ones(read):
    old = campaign(job({MARKUP: "pp", "old": "FF", "known": "FF", "flaky": "pp"}))
    new = campaign(job({MARKUP: "FF", "old": "FF", "known": "FF", "flaky": "pF"}, message=MARKUP))
    waivers = [Waiver(test=test, reason=MARKUP, ticket="javascript:1", line=3) for test in ("known", MARKUP + "x")]
    page = read(report(signed=sign_off(new, Excuses(waivers, date(2027, 1, 1), "w.yaml"), ("rc1", old))))
    assert page.tables["New failures"][1:] == [["1", MARKUP, "1 job on 2n-icx", MARKUP]]
    assert page.tables["Known failures"][1:] == [["1", "known", "javascript:1", MARKUP]]
    assert [page.tables[title][1][1] for title in ("Failing as before, without a waiver", "Flaky tests")] == [
        "old",
        "flaky",
    ]
    assert page.tables["Waivers that excuse nothing"][1][0].startswith("w.yaml:3: ")
    assert all(
        text in page.text for text in ("Sign-off: rc2", "build=7", "Not ready", "2 failing tests; 1 flaky test.")
    )
    assert not page.links
    assert not page.tags & {"script", "img", "em", "code", "s"}


def test_the_spreadsheet_has_every_input_and_no_formula():
    first = run(1, Verdict.FAIL, inputs={"suite": "#mrr", "Name": "x"}, started_at=0, ended_at=90)
    first = first._replace(tests=Counts(9, 6, 2, 1), failed_tests=["=1+1", "b"])
    one, two = DictReader(csv.render(report(first, run(2, inputs={"dut": "vpp"}))).splitlines())
    expected = {"Number": "1", "Verdict": "Fail", "suite": "#mrr", "input Name": "x", "dut": "", "Duration": "0:01:30"}
    assert one.items() >= (expected | {"Total": "9", "Failed": "2", "Failed tests": "'=1+1; b"}).items()
    assert (two["dut"], two["Total"]) == ("vpp", "")


def test_junit_has_one_case_for_each_run():
    runs = [
        run(number, verdict, name=f"perf {number}", started_at=1, ended_at=3)
        for number, verdict in enumerate(Verdict, 1)
    ]
    root = ElementTree.fromstring(junit.render(report(*runs, run(7, node="2n-emr"))))
    outcomes = {
        case.get("name"): [part.tag for part in case if part.tag != "system-out"] for case in root.iter("testcase")
    }
    assert outcomes == {
        "perf 1": ["skipped"],
        "perf 2": [],
        "perf 3": ["skipped"],
        "perf 4": ["failure"],
        "perf 5": ["error"],
        "perf 6": ["error"],
        "perf": [],
    }
    assert root.attrib == {
        "name": "hfr",
        "tests": "7",
        "failures": "1",
        "errors": "2",
        "time": "12.000",
    }
    assert [(suite.get("name"), suite.get("tests")) for suite in root] == [("2n-emr", "1"), ("2n-icx", "6")]


def test_junit_is_valid_xml_whatever_the_names_hold():
    odd, shown = f'{MARKUP} ]]> "é" 😀 \x00\x1b\ud800\uffff', f'{MARKUP} ]]> "é" 😀 ' + "\ufffd" * 4
    failed = run(1, Verdict.FAIL, name=odd, node=odd, cause=odd, inputs={"note": odd})
    case = ElementTree.fromstring(junit.render(report(failed)).encode()).find("testsuite/testcase")
    assert (case.get("name"), case.get("classname")) == (shown, shown)
    assert case.find("failure").get("message") == case.findtext("failure") == f"Fail: {shown}"
    assert case.findtext("system-out") == f"note: {shown}\nnumber: 1"


def test_junit_names_are_unique_and_the_same_in_the_next_campaign():
    def names(first, jobs):
        runs = (run(number)._replace(planned_as=job) for number, job in enumerate(jobs, first))
        return sorted(case.get("name") for case in ElementTree.fromstring(junit.render(report(*runs))).iter("testcase"))

    assert names(1, "aab") == names(700, "baa") == ["a", "a (repeat 2)", "b"]


def test_junit_has_only_the_attributes_that_jenkins_allows():
    counts, outcome = {"name", "time", "tests", "failures", "errors"}, {"type", "message"}
    root = ElementTree.fromstring(junit.render(report(*(run(1, verdict) for verdict in Verdict))))
    assert {element.tag: set(element.attrib) for element in root.iter()} == {
        "testsuites": counts,
        "testsuite": {*counts, "skipped"},
        "testcase": {"name", "classname", "time"},
        "system-out": set(),
        **dict.fromkeys(("failure", "error", "skipped"), outcome),
    }
