"""The report as one file that needs no other."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.exports.reports.content import Report
from hfr_celery.exports.reports.front_page import front_page
from hfr_celery.exports.reports.sections import sections, summary, title


def render(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader("hfr_celery.exports", "reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    page = front_page(report)
    return templates.get_template("report.html").render(
        title=title(report),
        page=page,
        verdict=report.verdict,
        verdicts=set(Verdict),
        summary=summary(report),
        sections=[*sections(report), *page.annexes],
    )
