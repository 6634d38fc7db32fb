import gzip
import io
import zipfile

import pytest
from robot.api import ExecutionResult, ResultWriter
from robot.result import Result
from robot.result import TestSuite as Suite

from hfr_celery.core.model.collection import Counts
from hfr_celery.result_files import limits
from hfr_celery.result_files.limits import TooLargeError
from hfr_celery.result_files.reading import ResultFiles
from tests.result_files import by_pytest, by_robot, junit, zipped

PYTEST = """
import pytest

@pytest.fixture
def untidy():
    yield
    raise OSError("cannot clean up")

@pytest.fixture
def broken():
    raise OSError("no link")

@pytest.mark.parametrize("size", [64, 1518])
def test_rate(size):
    assert size == 64, "rate <too> low & falling"

def test_fails_twice(untidy):
    assert False, "first"

def test_only_teardown_fails(untidy): pass
def test_no_setup(broken): pass

@pytest.mark.skip(reason="no such NIC")
def test_skipped(): pass

@pytest.mark.xfail(reason="known")
def test_expected(): assert False

class TestGroup:
    def test_inside(self): pass
"""
ROBOT = {
    "ip4": r"""
*** Test Cases ***
64B <1c> & "co"
    Log    fine
Long
    Fail    ${{"loss </script> \\x3c at http://example.org/ä " * 20}}
Marked up
    Fail    *HTML* <b>bold</b> &amp; plain
Caught
    Run Keyword And Ignore Error    Fail    inner
Skipped
    Skip    no such NIC
Twin
    No Operation
Twin
    Fail    the second
""",
    "l2": """
*** Settings ***
Suite Teardown    Fail    link stays down
*** Test Cases ***
Passes by itself
    No Operation
Skips
    Skip
""",
    "l3": """
*** Settings ***
Suite Setup    No Operation
Suite Teardown    Run Keyword And Ignore Error    Fail    inner
*** Test Cases ***
Fine
    No Operation
""",
}


@pytest.fixture
def read(tmp_path):
    def reading(*contents, mask=str):
        files = ResultFiles(tmp_path, mask)
        for content in contents:
            files.add("file", io.BytesIO(content.encode() if isinstance(content, str) else content))
        return files.reading()

    return reading


@pytest.fixture(scope="module")
def robot_files(tmp_path_factory):
    return {path.name: path.read_bytes() for path in by_robot(tmp_path_factory.mktemp("robot"), ROBOT).iterdir()}


def test_what_pytest_writes(read, tmp_path):
    sheet, problems = read(by_pytest(tmp_path, PYTEST).read_bytes())
    assert (sheet.counts, problems) == (Counts(8, 2, 4, 2), [])
    assert sheet.passes() == ["test_lab.TestGroup.test_inside", "test_lab.test_rate[64]"]
    assert "rate <too> low & falling" in sheet.failed["test_lab.test_rate[1518]"]
    assert "first" in sheet.failed["test_lab.test_fails_twice"]
    assert sheet.skipped == {"test_lab.test_skipped": "no such NIC", "test_lab.test_expected": "known"}


def test_robots_output_and_report_agree_with_robots_own_reading(read, robot_files):
    own = ExecutionResult(io.BytesIO(robot_files["output.xml"])).suite
    stats = own.statistics
    sheet = read(robot_files["output.xml"]).sheet
    assert sheet.counts == Counts(stats.total, stats.passed, stats.failed, stats.skipped) == Counts(10, 4, 4, 2)
    assert sheet.passes() == sorted(test.full_name for test in own.all_tests if test.passed)
    assert sheet.failed["Perf.Ip4.Long"] == own.suites[0].tests[1].message.strip()
    assert sheet.failed["Perf.Ip4.Marked up"] == "bold & plain"
    assert sheet.failed["Perf.Ip4.Twin (2)"] == "the second"
    assert sheet.failed["Perf.L2.Passes by itself"] == "Parent suite teardown failed:\nlink stays down"
    report = read(gzip.compress(robot_files["report.html"])).sheet
    assert (report.passes(), report.failed, report.counts) == (sheet.passes(), sheet.failed, sheet.counts)


def test_a_report_so_long_that_robot_splits_its_data(read, tmp_path):
    suite = Suite(name="All")
    for part in range(2):
        child = suite.suites.create(name=f"Part{part}")
        for number in range(1200):
            child.tests.create(name=f"t{number}", status="FAIL" if number % 100 == 0 else "PASS")
    ResultWriter(Result(suite=suite)).write_results(report=tmp_path / "report.html", log=None)
    content = (tmp_path / "report.html").read_bytes()
    assert b"window.sPart1 = " in content
    assert read(content).sheet.counts == Counts(2400, 2376, 24, 0)


def test_the_files_of_one_robot_run_count_once_however_they_are_packed(read, robot_files):
    others = {"console.txt": "text", "coverage.xml": "<coverage/>", "htmlcov/index.html": "<p>"}
    packed = zipped({"inner.zip": zipped(robot_files)} | others)
    assert read(packed).sheet.counts.total == 10
    assert read(zipped(robot_files | others)) == (read(robot_files["output.xml"]).sheet, [])


def test_the_same_tests_in_two_files_are_two_executions(read):
    sheet = read(zipped({"a.xml": junit({"t": "passed"}), "b.xml.gz": gzip.compress(junit({"t": "failed"}))})).sheet
    assert (sheet.passes(), list(sheet.failed)) == (["t"], ["t (2)"])


def test_surefires_tries(read):
    sheet = read("""<testsuite name="a.RateTest">
      <testcase name="flaky" classname="a.RateTest">
        <flakyFailure message="once"><stackTrace>at a</stackTrace><system-out>noise</system-out></flakyFailure>
      </testcase>
      <testcase name="broken" classname="a.RateTest">
        <error type="java.lang.NullPointerException">java.lang.NullPointerException</error><rerunError message="again"/>
      </testcase></testsuite>""").sheet
    assert sheet.counts == Counts(2, 1, 1, 0)
    assert sheet.retried == {"a.RateTest.flaky": "once"}
    assert sheet.failed == {"a.RateTest.broken": "java.lang.NullPointerException"}


def test_ctests_statuses_and_output(read):
    sheet = read("""<testsuite name="Linux-c++">
      <testcase name="ok" classname="ok" status="run"><system-out>fine</system-out></testcase>
      <testcase name="bad" classname="bad" status="fail">
        <failure message=""/><system-out>no link</system-out></testcase>
      <testcase name="off" classname="off" status="disabled"><system-out>Disabled</system-out></testcase>
      </testsuite>""").sheet
    assert (sheet.passes(), sheet.failed, list(sheet.skipped)) == (["ok"], {"bad": "no link"}, ["off"])


def test_gotestsums_messages_and_tries(read):
    failure = '<failure message="Failed">=== RUN   T&#xA;    a_test.go:9: no link&#xA;--- FAIL: T (0.00s)</failure>'
    sheet = read(f"""<testsuites><testsuite name="a/b">
      <properties><property name="go.version" value="go1.22"/></properties>
      <testcase classname="a/b" name="TestBad">{failure}</testcase>
      <testcase classname="a/b" name="TestFlaky">{failure}</testcase>
      <testcase classname="a/b" name="TestBad">{failure}</testcase>
      <testcase classname="a/b" name="TestFlaky"></testcase></testsuite></testsuites>""").sheet
    assert sheet.counts == Counts(2, 1, 1, 0)
    assert (sheet.failed, list(sheet.retried)) == ({"a/b.TestBad": "a_test.go:9: no link"}, ["a/b.TestFlaky"])


@pytest.mark.parametrize("content", [junit({}), zipped({"console.txt": "the build is missing"})])
def test_no_tests_is_no_problem(read, content):
    assert read(content) == (None, [])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not well-formed"),
        (lambda: junit({"t": "passed"})[:-5], "not well-formed"),
        (lambda: '<?xml version="1.0" encoding="what"?><testsuite/>', "not well-formed"),
        (lambda: "<!DOCTYPE html><p>Log in", "web page"),
        (lambda: "<coverage/>", "<coverage>"),
        (lambda: '<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>', "entities"),
        (lambda: "<robot>" + "<kw>" * 3000, "nested deeper"),
        (lambda: "<robot>" + "".join(f"<k{n}/>" for n in range(20_000)), "kinds of element"),
        (lambda: '<testsuite name="' + "x" * 18 * limits.MB, "tags is longer"),
        (lambda: gzip.compress(junit({"t": "passed"}))[:-12], "cannot be unpacked"),
        (lambda: zipped({"a.xml": junit({})})[:-30], "cannot be unpacked"),
        (lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"")))), "packed more than"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, make, cause):
    sheet, (problem,) = read(make())
    assert sheet is None
    assert cause in problem


def test_a_report_that_is_cut_off(read, robot_files):
    report = robot_files["report.html"]
    assert "cut off" in read(report[: report.index(b".concat([") + 50]).problems[0]


def test_a_damaged_file_beside_a_sound_one_is_told(read):
    sheet, problems = read(zipped({"a.xml": junit({"t": "passed"}), "b.xml": "<testsuite>"}))
    assert sheet.counts.total == 1
    assert problems[0].startswith("file/b.xml: ")


def test_only_deflate_is_unpacked(read):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.xml", junit({}))
    assert "deflate" in read(packed.getvalue()).problems[0]


@pytest.mark.parametrize("limit", ["MAX_UNPACKED", "MAX_FILES", "MAX_TESTS", "MAX_KEPT_TEXT"])
def test_limits_hold_for_all_files_together(read, monkeypatch, limit):
    content = junit({"t": "passed"})
    monkeypatch.setattr(limits, limit, 2 * len(content) if limit == "MAX_UNPACKED" else 2)
    assert read(zipped({"a.xml": content, "b.xml": content})).sheet
    with pytest.raises(TooLargeError):
        read(zipped({"a.xml": content, "b.xml": content, "c.xml": content}))


def test_text_is_masked_before_it_is_cut(read):
    content = junit({"a\nb": "failed"}, "x" * (limits.MAX_TEXT - 5) + "hunter2" * 9)
    ((name, message),) = read(content, mask=lambda text: text.replace("hunter2", "***")).sheet.failed.items()
    assert (name, message[-5:], len(message)) == ("a b", "****…", limits.MAX_TEXT)
