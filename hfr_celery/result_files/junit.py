"""JUnit XML, as pytest, Surefire, CTest and gotestsum write it."""

from xml.parsers import expat

from hfr_celery.core.findings.sheets import Case, Outcome
from hfr_celery.result_files.limits import Allowance
from hfr_celery.result_files.xml_stream import XmlReader

_OF_CHILD = {
    **dict.fromkeys(("failure", "error"), Outcome.FAILED),
    **dict.fromkeys(("flakyFailure", "flakyError"), Outcome.RETRIED),  # Surefire's
    "skipped": Outcome.SKIPPED,
}
_OF_STATUS = {"fail": Outcome.FAILED, "disabled": Outcome.SKIPPED, "notrun": Outcome.SKIPPED}  # CTest's
_WEIGHT = (Outcome.PASSED, Outcome.RETRIED, Outcome.SKIPPED, Outcome.FAILED).index
_EMPTY_MESSAGES = ("", "Failed", "Skipped")  # gotestsum and CTest put the real one into the text or the output
_GO_PROGRESS = ("=== ", "--- ")


class JUnitReader(XmlReader):
    def __init__(self, parser: expat.XMLParserType, allowance: Allowance) -> None:
        super().__init__(parser, allowance)
        self._suite = self._name = self._message = ""
        self._outcome = Outcome.PASSED
        self._is_error = self._wants_text = False
        self._go_tests: dict[str, int] | None = None  # in a suite of Go's: each test's place in `cases`

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testsuite":
            self._suite, self._go_tests = attributes.get("name", ""), None
        elif tag == "property" and attributes.get("name") == "go.version":
            self._go_tests = {}
        elif tag == "testcase":
            group, name = attributes.get("classname", self._suite), attributes.get("name", "")
            self._name = name if group in ("", name) else f"{group}.{name}"
            self._outcome = _OF_STATUS.get(attributes.get("status", ""), Outcome.PASSED)
            self._message, self._is_error = "", False
        elif self.path[-1:] == ["testcase"]:
            self._start_child(tag, attributes.get("message", ""))

    def end(self, tag: str) -> None:
        if tag == "testcase":
            self._add(self.allowance.case(self._name, self._outcome, self._without_progress(self._message)))
        elif self._wants_text and self.path[-1:] == ["testcase"]:
            self._message, self._wants_text = self._without_progress(self.end_text()) or self._message, False

    def _without_progress(self, text: str) -> str:
        """Go's lines about a test's start and end name the test, and would set every message apart."""
        if self._go_tests is None:
            return text
        return "\n".join(line for line in map(str.strip, text.splitlines()) if not line.startswith(_GO_PROGRESS))

    def _start_child(self, tag: str, message: str) -> None:
        if outcome := _OF_CHILD.get(tag):
            if _WEIGHT(outcome) < _WEIGHT(self._outcome) or (outcome is self._outcome and self._message):
                return
            self._outcome, self._message, self._is_error = outcome, message, tag == "error"
        elif tag != "system-out" or self._outcome is not Outcome.FAILED:
            return
        if self._message in _EMPTY_MESSAGES:
            self._wants_text = True
            self.begin_text()

    def _add(self, case: Case) -> None:
        last = self.cases[-1] if self.cases else None
        if self._is_error and last and (last.name, last.outcome) == (case.name, Outcome.FAILED):
            return  # pytest lists a failed test again if its teardown fails too
        place = len(self.cases) if self._go_tests is None else self._go_tests.setdefault(case.name, len(self.cases))
        if place == len(self.cases):
            self.cases.append(case)
        else:
            self.cases[place] = _of_both_tries(self.cases[place], case)


def _of_both_tries(one: Case, other: Case) -> Case:
    """gotestsum lists a test once for each try."""
    better, worse = sorted((one, other), key=lambda case: _WEIGHT(case.outcome))
    is_mixed = worse.outcome is Outcome.FAILED and better.outcome in (Outcome.PASSED, Outcome.RETRIED)
    return worse._replace(outcome=Outcome.RETRIED) if is_mixed else worse
