"""Robot Framework's report.html, which holds its tests as JavaScript data. Robot Framework cannot read it back."""

import base64
import html
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from hfr_celery.core.findings.sheets import Case, Outcome
from hfr_celery.result_files.limits import MAX_TESTS, MB, RAW_TEXT, Allowance, UnreadableError
from hfr_celery.result_files.robot_output import text_of_html

MARK = re.compile(rb'<meta [^<>]*content="Robot Framework ')

_MAX_SIZE = 20 * MB  # some 150,000 tests; the data is read whole
_TREE = re.compile(r'^window\.(?:output\["(suite)"\]|(sPart\d+)) = (.*);\r?$', re.MULTILINE)
_STRINGS = re.compile(r'^window\.output\["strings"\] = window\.output\["strings"\]\.concat\((.*)\);\r?$', re.MULTILINE)
_PART = re.compile(r"window\.(sPart\d+)")
_ESCAPE = re.compile(r"(\\\\)|\\x3c")  # the second is the only one that JSON lacks
_OUTCOMES = {0: Outcome.FAILED, 1: Outcome.PASSED}
_NAME, _SUITES, _TESTS = 0, 6, 7  # places in a suite
_STATUS = -2  # from a test's end, since versions differ in what comes before


def read_report(chunks: Iterable[bytes], allowance: Allowance) -> list[Case]:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > _MAX_SIZE:
            raise UnreadableError(f"it is larger than the limit of {_MAX_SIZE // MB} MB for Robot Framework's HTML")
    try:
        return list(_Report(content.decode(errors="replace"), allowance).cases())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error):
        raise UnreadableError("its data is cut off, or not as Robot Framework writes it") from None


class _Report:
    def __init__(self, text: str, allowance: Allowance) -> None:
        self._allowance = allowance
        self._parts = {suite or part: json.loads(_PART.sub(r'"\1"', data)) for suite, part, data in _TREE.findall(text)}
        self._suites_left = MAX_TESTS  # parts that name each other can make far more than the file's size suggests
        self._strings: list[str] = []
        for data in _STRINGS.findall(text):
            self._strings += json.loads(_ESCAPE.sub(lambda match: match[1] or "<", data), strict=False)

    def cases(self) -> Iterator[Case]:
        return self._cases_of(self._list("suite"), "")

    def _cases_of(self, suite: list[Any], parent: str) -> Iterator[Case]:
        self._suites_left -= 1
        if self._suites_left < 0:
            raise UnreadableError(f"it has more than the limit of {MAX_TESTS:,} suites")
        prefix = f"{parent}{html.unescape(self._string(suite[_NAME]))}."[:RAW_TEXT]
        for child in self._list(suite[_SUITES]):
            yield from self._cases_of(self._list(child), prefix)
        for test in map(self._list, self._list(suite[_TESTS])):
            status, _, _, *message = test[_STATUS]
            yield self._allowance.case(
                prefix + html.unescape(self._string(test[_NAME])),
                _OUTCOMES.get(status, Outcome.SKIPPED),
                text_of_html(self._string(message[0])) if message else "",
            )

    def _list(self, item: list[Any] | str) -> list[Any]:
        """A long list is set aside as a part, and its name stands in its place."""
        return self._list(self._parts[item]) if isinstance(item, str) else item

    def _string(self, index: int) -> str:
        if (text := self._strings[index]).startswith("*"):
            return text[1 : RAW_TEXT + 1]
        packed = base64.b64decode(text[: 4 * RAW_TEXT])
        return zlib.decompressobj().decompress(packed, RAW_TEXT).decode(errors="replace")
