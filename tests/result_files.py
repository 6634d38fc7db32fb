"""Result files for tests and benchmarks: from the real tools, and made up where size matters."""

import io
import subprocess
import sys
import zipfile
from xml.sax.saxutils import quoteattr

import robot

from hfr_celery.core.findings.sheets import Case, Outcome, sheet_of

_ELEMENTS = {"passed": "", "failed": "<failure message={}/>", "skipped": "<skipped message={}/>"}


def by_pytest(folder, source):
    (folder / "test_lab.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", "--disable-plugin-autoload", "test_lab.py"]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return folder / "junit.xml"


def by_robot(folder, suites):
    """`suites` has the text of each file. Returns the folder with output.xml, report.html, log.html and xunit.xml."""
    (folder / "perf").mkdir(parents=True)
    for name, text in suites.items():
        (folder / "perf" / f"{name}.robot").write_text(text)
    robot.run(folder / "perf", outputdir=folder / "out", xunit="xunit.xml", stdout=io.StringIO(), stderr=io.StringIO())
    return folder / "out"


def junit(outcomes, message="rate too low"):
    cases = (
        f"<testcase name={quoteattr(name)}>{_ELEMENTS[outcome].format(quoteattr(message))}</testcase>"
        for name, outcome in outcomes.items()
    )
    return f"<testsuites><testsuite>{''.join(cases)}</testsuite></testsuites>".encode()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def sheet(outcomes, message="rate too low"):
    return sheet_of(Case(name, Outcome(outcome), message) for name, outcome in outcomes.items())
