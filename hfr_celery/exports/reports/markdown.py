"""The report as GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from hfr_celery.exports.reports.content import Report
from hfr_celery.exports.reports.sections import TITLE, Cell, Link, Section, sections, summary

# An underscore within a word is no markup, and testbeds' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def render(report: Report) -> str:
    lines = [f"# {TITLE}", "", summary(report)]
    for section in sections(report):
        lines += _section(section)
    return "\n".join(lines) + "\n"


def _section(section: Section) -> Iterator[str]:
    yield f"\n## {section.title}"
    if section.note:
        yield f"\n{section.note}"
    if section.rows:
        yield f"\n{_row(section.heading)}"
        yield _row(["--:" if isinstance(cell, int) else "---" for cell in section.rows[0]])
        yield from map(_row, section.rows)


def _row(cells: Sequence[Cell]) -> str:
    texts = (", ".join(map(_link, cell)) if isinstance(cell, list) else _text(str(cell)) for cell in cells)
    return f"| {' | '.join(texts)} |"


def _link(link: Link) -> str:
    return f"[{_text(link.text)}]({quote(link.url, safe=':/?#@&=+%,;')})" if link.url else _text(link.text)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _CONTROL.sub(" ", text))
