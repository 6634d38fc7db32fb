"""The report as one page that needs no other file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.exports.reports.content import Report
from hfr_celery.exports.reports.sections import TITLE, sections, summary


def render(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader("hfr_celery.exports", "reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("report.html").render(
        title=TITLE, verdict=report.verdict, verdicts=list(Verdict), summary=summary(report), sections=sections(report)
    )
