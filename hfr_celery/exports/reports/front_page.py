"""The page that a release manager signs, as the sentences and tables that Markdown and HTML both show."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hfr_celery import wording
from hfr_celery.core.findings.judging import Finding
from hfr_celery.core.findings.rows import Group, Row, grouped
from hfr_celery.core.findings.sign_off import Gap, Lack, SignOff
from hfr_celery.core.findings.waivers import Waiver
from hfr_celery.core.model.jobs import Job
from hfr_celery.core.phrases import counted, node_name
from hfr_celery.exports import phrases
from hfr_celery.exports.reports.content import Aside, Report
from hfr_celery.exports.reports.tables import Cell, Section, link

_ROWS_ON_THE_PAGE = 4
_TESTS_LISTED = 5000


class FrontPage(NamedTuple):
    is_clear: bool
    decision: str
    grounds: str
    facts: list[tuple[str, str]]
    figures: list[tuple[str, int]]  # of tests
    sections: list[Section]  # cut to fit the page
    annexes: list[Section]  # what follows the page: those that were cut, in full, and further lists


def front_page(report: Report) -> FrontPage:
    signed = report.sign_off
    sections = list(_sections(report))
    in_full = [s._replace(title=f"{s.title}, in full") for s in sections if len(s.rows) > _ROWS_ON_THE_PAGE]
    return FrontPage(
        signed.is_clear,
        *_decision(signed),
        list(_facts(report)),
        _figures(signed),
        [_cut(section) for section in sections],
        [*in_full, *_annexes(signed)],
    )


def _decision(signed: SignOff) -> tuple[str, str]:
    if signed.is_clear:
        excused = signed.known or signed.gaps
        return "Ready to sign", "Nothing unexcused is left." if excused else "It is complete, and nothing has failed."
    counts = {"failing test": signed.unexcused_failures, "flaky test": signed.unexcused_flaky}
    left = [counted(count, noun) for noun, count in counts.items() if count]
    told = "; ".join([*left, *phrases.lacks(signed.unexcused_gaps)])
    return "Not ready to sign", f"Unexcused: {told}." if signed.excuses else f"{told}."


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    campaign, signed = report.campaign, report.sign_off
    yield "Campaign", campaign.name
    if campaign.params:
        yield "Parameters", ", ".join(f"{key}={value}" for key, value in campaign.params.items())
    if old := Counter(" ".join(run.view.other_values) for run in report.runs if run.view.other_values):
        kinds = [f"{values} in {counted(count, 'run')}" for values, count in old.most_common()]
        yield "Other values", f"{phrases.some(kinds, 3)}, of {signed.runs:,} in all"
    if refs := sorted({run.view.inputs.get("branch") or run.view.ref for run in report.runs} - {""}):
        yield "Branch", phrases.some(refs, 4)
    end = wording.moment(campaign.finished_at) if campaign.finished_at else "not finished"
    yield "Time", f"{wording.moment(campaign.started_at)} to {end}"
    missing = [gap for gap in signed.gaps if gap.lack is not Lack.UNEXPLAINED]
    whole = f"Yes: {counted(signed.runs, 'run')}, each with its result"
    yield "Complete", f"No: of {signed.runs:,} planned, {', '.join(phrases.lacks(missing))}" if missing else whole
    if against := signed.against:
        moved = f"; the duration of {counted(len(against.durations), 'job')} has moved" * bool(against.durations)
        yield f"Against {against.campaign}", f"Tests: {phrases.changes(against.changes)}{moved}"
    if excuses := signed.excuses:
        idle = len(excuses.unused) + len(excuses.expired)
        yield "Waivers", excuses.source + (f"; {idle:,} ended or matching nothing, listed below" if idle else "")


def _figures(signed: SignOff) -> list[tuple[str, int]]:
    figures = [
        ("Pass", signed.tests[Finding.PASSES]),
        ("New failures", len(signed.new_failures)),
        *([("Fail as before", len(signed.old_failures))] if signed.old_failures else []),
        ("Known", len(signed.known)),
        ("Flaky", len(signed.flaky)),
        ("Skipped", signed.tests[Finding.SKIPPED]),
    ]
    return figures if signed.tests else []


def _sections(report: Report) -> Iterator[Section]:
    signed = report.sign_off
    if signed.tests:
        yield _causes("New failures", signed.new_failures)
    if signed.old_failures:
        yield _causes("Failing as before, without a waiver", signed.old_failures)
    if signed.tests or signed.excuses:
        yield _known(signed)
    if signed.tests:
        yield _causes("Flaky tests", signed.flaky)
    causes = {run.view.number: run.cause for run in report.runs}
    if gaps := [gap for gap in signed.unexcused_gaps if gap.lack is not Lack.UNFINISHED]:
        yield _by_job(
            "Runs that need a look",
            [Aside(gap.run.number, _with_results(gap.job), _why(gap, causes)) for gap in gaps],
        )
    yield _by_job("Withdrawn", report.withdrawn)


def _annexes(signed: SignOff) -> Iterator[Section]:
    if signed.against and signed.against.durations:
        rows: list[list[Cell]] = [[phrases.job(m.job, m.node), phrases.duration(m)] for m in signed.against.durations]
        yield Section(f"Durations that have moved since {signed.against.campaign}", "", ("Job", "Duration"), rows)
    if signed.excuses and (idle := list(phrases.idle_waivers(signed.excuses))):
        yield Section("Waivers that excuse nothing", "", ("Waiver",), [[text] for text in idle])
    if failing := [*signed.new_failures, *signed.old_failures, *signed.flaky, *signed.known]:
        heading, more = ("Job", "Test", "Finding", "Failed", "Passed", "Ticket"), len(failing) - _TESTS_LISTED
        note = f"{more:,} more are left out; `hfr tests --json` gives them all." if more > 0 else ""
        yield Section("Tests that failed", note, heading, [_test_row(row) for row in failing[:_TESTS_LISTED]])


def _test_row(row: Row) -> list[Cell]:
    ticket = row.waiver.ticket if row.waiver else ""
    return [phrases.job(row.job, row.node), row.test, row.finding, row.failed, row.passed, ticket]


def _cut(section: Section) -> Section:
    if (more := len(section.rows) - _ROWS_ON_THE_PAGE) <= 0:
        return section
    return section._replace(note=f"{more:,} more follow this page.", rows=section.rows[:_ROWS_ON_THE_PAGE])


def _causes(title: str, rows: Sequence[Row]) -> Section:
    table: list[list[Cell]] = [[len(g.rows), g.first.test, _where(g), phrases.cause(g)] for g in grouped(rows)]
    return Section(title, "" if rows else "None.", ("Tests", "Such as", "Where", "Message"), table)


def _where(group: Group) -> str:
    if group.first.testbed:
        return f"only on {group.first.testbed}"
    nodes = sorted({node_name(node) for _, node in group.jobs})
    where = counted(len(nodes), "node") if len(nodes) > 2 else ", ".join(nodes)
    return f"{counted(len(group.jobs), 'job')} on {where}"


def _known(signed: SignOff) -> Section:
    excused: dict[Waiver, list[str]] = defaultdict(list)
    for row in signed.known:
        assert row.waiver
        excused[row.waiver].append(row.test)
    for gap in signed.gaps:
        if gap.waiver:
            excused[gap.waiver].append(f"run {gap.run.number}")
    rows: list[list[Cell]] = [
        [
            *(len(names), names[0], [link(waiver.ticket, waiver.ticket)]),
            waiver.reason + (f" (until {waiver.until})" if waiver.until else ""),
        ]
        for waiver, names in sorted(excused.items(), key=lambda item: -len(item[1]))
    ]
    return Section("Known failures", "" if rows else "None.", ("Tests", "Such as", "Ticket", "Reason"), rows)


def _with_results(job: Job) -> str:
    results = f"{sum(run.has_result for run in job.runs)} of {counted(len(job.runs), 'result')}"
    return f"{phrases.job(job.label, job.node)} ({results})"


def _why(gap: Gap, causes: Mapping[int, str]) -> str:
    if gap.run.no_result:
        return f"no result: {gap.run.no_result.reason}"
    if gap.lack is not Lack.TESTS_UNREAD:
        return ": ".join(filter(None, (gap.run.verdict, causes.get(gap.run.number))))
    attempt = gap.run.deciding_attempt
    collection = attempt.collection if attempt else None
    return collection.summary if collection and collection.problem else "the file with its tests is lost"


def _by_job(title: str, runs: Sequence[Aside]) -> Section:
    numbers: dict[tuple[str, str], list[str]] = defaultdict(list)
    for number, job, why in runs:
        numbers[job, why].append(str(number))
    rows: list[list[Cell]] = [[len(its), job, phrases.some(its, 3), why] for (job, why), its in numbers.items()]
    return Section(title, "" if rows else "None.", ("Runs", "Job", "Numbers", "Why"), rows)
