"""A report as the sentences and tables that Markdown and HTML both show."""

from collections import Counter, defaultdict
from collections.abc import Callable

from hfr_celery import wording
from hfr_celery.core.forecast.usage import Use
from hfr_celery.core.labels import label
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.phrases import counted, node_name, span
from hfr_celery.exports.reports.content import MachineUse, Report, ReportedRun, Try
from hfr_celery.exports.reports.tables import Cell, Section, link

_UNFINISHED = "Unfinished"
_USES = {
    Use.OURS: "Our runs",
    Use.OTHERS: "Other people's",
    Use.HELD: "Held",
    None: "Idle",
    Use.UNREACHABLE: "Unreachable",
    Use.UNWATCHED: "Not watched",
}


def title(report: Report) -> str:
    return f"Sign-off: {report.campaign.name}"


def summary(report: Report) -> str:
    campaign, runs = report.campaign, counted(len(report.runs), "run")
    began, took = wording.moment(campaign.started_at), span(report.seconds)
    if campaign.finished_at is not None:
        return f"Verdict: {report.verdict}. {runs} in {took}, from {began} to {wording.moment(campaign.finished_at)}."
    done = sum(run.view.state is State.FINISHED for run in report.runs)
    return f"Not finished. Verdict so far: {report.verdict}. {done:,} of {runs} finished in the {took} since {began}."


def sections(report: Report) -> list[Section]:
    return [
        _verdicts(report, "Verdicts by node", ["Node"], lambda run: (node_name(run.view.node),)),
        _failures(report),
        _verdicts(report, "Verdicts by job", ["Node", "Job"], lambda run: (node_name(run.view.node), run.job)),
        _without_result(report),
        _re_runs(report),
        _machines(report),
    ]


def _verdicts(
    report: Report, name: str, heading: list[str], group: Callable[[ReportedRun], tuple[str, ...]]
) -> Section:
    groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    overall: Counter[str] = Counter()
    results: Counter[tuple[str, ...]] = Counter()
    everything = ("All", *[""] * (len(heading) - 1))
    for run in report.runs:
        outcome = run.view.verdict if run.view.state is State.FINISHED else _UNFINISHED
        groups[group(run)][outcome] += 1
        overall[outcome] += 1
        results.update((group(run), everything) if run.has_result else ())
    columns = [column for column in (*Verdict, _UNFINISHED) if overall[column]]
    labelled = [*sorted(groups.items()), (everything, overall)]
    rows: list[list[Cell]] = [
        [
            *labels,
            counts.total(),
            *(counts[column] for column in columns),
            f"{results[labels]} of {counted(counts.total(), 'result')}",
        ]
        for labels, counts in labelled
    ]
    return Section(name, "", [*heading, "Runs", *columns, "Results"], rows)


def _failures(report: Report) -> Section:
    rows: list[list[Cell]] = [
        [
            *(run.number, run.name, label(run.unnamed_inputs)),
            *(run.verdict, run.testbed or "", cause),
            [each for each in (link("run", run.url), link("log", run.log_url)) if each.url],
        ]
        for run, cause, *_ in report.runs
        if run.state is State.FINISHED and run.verdict.is_bad
    ]
    heading = ("Run", "Job", "Inputs", "Verdict", "Testbed", "Why", "Links")
    return Section("What failed", "" if rows else "Nothing failed.", heading, rows)


def _without_result(report: Report) -> Section:
    rows: list[list[Cell]] = []
    for run, _, earlier, *_rest in report.runs:
        last = (
            [Try(run.hfr_id or "", run.verdict, run.url, run.testbed or "", run.no_result.reason)]
            if run.no_result
            else []
        )
        for attempt in (attempt for attempt in (*earlier, *last) if attempt.no_result):
            fate = "it stands" if attempt in last else "run again"
            rows.append(
                [run.number, run.name, [link(attempt.hfr_id, attempt.url)], attempt.testbed, attempt.no_result, fate]
            )
    heading = ("Run", "Job", "Attempt", "Testbed", "Why", "Then")
    return Section("Attempts without a result", "" if rows else "There were none.", heading, rows)


def _re_runs(report: Report) -> Section:
    rows: list[list[Cell]] = [
        [
            *(run.number, run.name),
            [link(f"{attempt.hfr_id} ({attempt.verdict})", attempt.url) for attempt in earlier],
            run.verdict if run.state is State.FINISHED else run.state,
        ]
        for run, _, earlier, *_ in report.runs
        if earlier
    ]
    return Section("Re-runs", "" if rows else "No run was repeated.", ("Run", "Job", "Earlier attempts", "Now"), rows)


def _machines(report: Report) -> Section:
    rows = [[", ".join(machine.testbeds), *_shares(machine, report.seconds)] for machine in report.machines]
    note = (
        "Shares of the campaign's time, by who had the machine reserved. "
        "Not watched is time in which HFR was not running, so nothing is known of it."
    )
    return Section(
        "Use of the machines", note if rows else "HFR has seen no machine.", ["Machine", *_USES.values()], rows
    )


def _shares(machine: MachineUse, whole: float) -> list[str]:
    idle = whole - sum(machine.seconds.values())
    parts = (machine.seconds.get(use, 0) if use else idle for use in _USES)
    return [f"{part / whole:.0%} ({span(part)})" if round(part, 3) > 0 else "0%" for part in parts]
