"""The formats in which a report can be written."""

from collections.abc import Callable
from typing import NamedTuple

from hfr_celery.exports.reports import csv, html, junit, markdown
from hfr_celery.exports.reports.content import Report


class Format(NamedTuple):
    render: Callable[[Report], str]
    file: str
    media_type: str


FORMATS = {
    "markdown": Format(markdown.render, "report.md", "text/markdown"),
    "html": Format(html.render, "report.html", "text/html"),
    "junit": Format(junit.render, "report.xml", "application/xml"),
    "csv": Format(csv.render, "report.csv", "text/csv"),
}
