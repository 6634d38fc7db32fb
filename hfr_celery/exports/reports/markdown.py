"""The report as GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from hfr_celery.exports.reports.content import Report
from hfr_celery.exports.reports.front_page import front_page
from hfr_celery.exports.reports.sections import sections, summary, title
from hfr_celery.exports.reports.tables import Cell, Link, Section

# An underscore within a word is no markup, and testbeds' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$_](?:(?<![^\W_]_)|(?![^\W_]))")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def render(report: Report) -> str:
    page = front_page(report)
    lines = [f"# {_text(title(report))}", "", f"**{page.decision}.** {page.grounds}", ""]
    lines += [f"- {_text(label)}: {_text(text)}" for label, text in page.facts]
    if page.figures:
        lines.append(f"- Tests: {', '.join(f'{label.lower()} {count:,}' for label, count in page.figures)}")
    for section in page.sections:
        lines += _section(section)
    lines += ["", "Signed by, and date:", "", "---", "", "# Details", "", summary(report)]
    for section in (*sections(report), *page.annexes):
        lines += _section(section)
    return "\n".join(lines) + "\n"


def _section(section: Section) -> Iterator[str]:
    yield f"\n## {_text(section.title)}"
    if section.rows:
        yield f"\n{_row(section.heading)}"
        yield _row(["--:" if isinstance(cell, int) else "---" for cell in section.rows[0]])
        yield from map(_row, section.rows)
    if section.note:
        yield f"\n{section.note}"


def _row(cells: Sequence[Cell]) -> str:
    texts = (", ".join(map(_link, cell)) if isinstance(cell, list) else _text(str(cell)) for cell in cells)
    return f"| {' | '.join(texts)} |"


def _link(link: Link) -> str:
    return f"[{_text(link.text)}]({quote(link.url, safe=':/?#@&=+%,;')})" if link.url else _text(link.text)


def _text(text: str) -> str:
    return _MARKUP.sub(lambda match: f"\\{match[0]}", text if text.isprintable() else _CONTROL.sub(" ", text))
