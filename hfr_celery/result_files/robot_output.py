"""Robot Framework's output.xml. Its own reader builds the whole tree, at several times the file's size."""

import html
import re
from xml.parsers import expat

from hfr_celery.core.findings.sheets import Outcome
from hfr_celery.result_files.limits import RAW_TEXT, Allowance
from hfr_celery.result_files.xml_stream import XmlReader

_OUTCOMES = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED}  # the others are SKIP and NOT RUN
_TAG = re.compile(r"<[^<>]*>")


def text_of_html(markup: str) -> str:
    return html.unescape(_TAG.sub("", markup[:RAW_TEXT]))


class RobotOutputReader(XmlReader):
    def __init__(self, parser: expat.XMLParserType, allowance: Allowance) -> None:
        super().__init__(parser, allowance)
        self._suites: list[tuple[str, int]] = []  # each open one's full name, and the place of its first test
        self._test = ""
        self._outcome: Outcome | None = None  # of the status that is being read
        self._in_suite_teardown = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self.path[-1] if self.path else ""
        if tag == "status":
            if parent == "test" or (self._in_suite_teardown and self.path[-2] == "suite"):
                self._outcome = _OUTCOMES.get(attributes.get("status", ""), Outcome.SKIPPED)
                self._in_suite_teardown &= attributes.get("status") != "NOT RUN"
                self.begin_text()
        elif tag == "suite" and parent in ("robot", "suite"):  # the statistics have a <suite> too
            self._suites.append((self._full_name(attributes), len(self.cases)))
        elif parent == "suite" and self._suites:
            self._in_suite_teardown = tag == "kw" and attributes.get("type", "").upper() == "TEARDOWN"
            if tag == "test":
                self._test = self._full_name(attributes)

    def end(self, tag: str) -> None:
        if tag == "status" and self._outcome:
            outcome, self._outcome, message = self._outcome, None, self.end_text()
            if message.startswith("*HTML*"):
                message = text_of_html(message.removeprefix("*HTML*"))
            if self.path[-1] == "test":
                self.cases.append(self.allowance.case(self._test, outcome, message))
            elif self._in_suite_teardown and outcome is not Outcome.PASSED:
                self._apply_teardown(outcome, message)
        elif tag == "suite" and self.path[-1] in ("robot", "suite"):
            self._suites.pop()
            self._in_suite_teardown = False

    def _full_name(self, attributes: dict[str, str]) -> str:
        name = attributes.get("name", "")
        return (f"{self._suites[-1][0]}.{name}" if self._suites else name)[:RAW_TEXT]

    def _apply_teardown(self, outcome: Outcome, message: str) -> None:
        """A suite's tests are written before its teardown has run, and Robot Framework judges them by it afterwards."""
        cause = "Parent suite teardown failed" if outcome is Outcome.FAILED else "Skipped in parent suite teardown"
        for place in range(self._suites[-1][1], len(self.cases)):
            if self.cases[place].outcome not in (outcome, Outcome.SKIPPED):
                self.cases[place] = self.allowance.case(self.cases[place].name, outcome, f"{cause}:\n{message}")
