"""The overview and a run's details, as lines for a terminal."""

from collections.abc import Iterable, Iterator, Mapping

import click

from hfr_celery import wording
from hfr_celery.cli.output import coloured, plain, table
from hfr_celery.cli.step_logs import log_lines
from hfr_celery.core.labels import label
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView, TestbedView
from hfr_celery.service.queries.alerts import Alert
from hfr_celery.service.queries.campaigns import CampaignView
from hfr_celery.service.queries.details import AttemptView, RunDetails
from hfr_celery.service.queries.overview import Overview

_SHOWN_STATES = (State.QUEUED, State.STARTED, State.RUNNING, State.FINISHED)
_BAR = 30


def headline(picture: Overview) -> str:
    """A line for each campaign."""
    lines = (f"{campaign.name}: {_progress(campaign, picture.now)}" for campaign in picture.campaigns)
    return "\n".join(lines) or "No campaign yet. `hfr submit PLAN` starts one."


def _progress(campaign: CampaignView, now: float) -> str:
    progress, done = campaign.progress, campaign.progress.states[State.FINISHED]
    took = wording.clock((campaign.finished_at or now) - campaign.started_at)
    verdict = coloured(campaign.verdict) + (f" ({_verdicts(progress.verdicts)})" if progress.verdicts else "")
    excluded = {"withdrawn": campaign.withdrawn, "superseded": campaign.superseded}
    if any(excluded.values()):
        verdict += f". Not counted: {', '.join(f'{count:,} {why}' for why, count in excluded.items() if count)}"
    if campaign.finished:
        return f"Finished {wording.counted(progress.total, 'run')} in {took}. Verdict: {verdict}"
    filled = _BAR * done // max(progress.total, 1)
    bar = "#" * filled + "-" * (_BAR - filled)
    return f"[{bar}] {done:,} of {wording.counted(progress.total, 'run')} finished in {took}. So far: {verdict}"


def overview_lines(picture: Overview, *, with_runs: bool = True) -> Iterator[str]:
    yield headline(picture)
    if picture.forecast:
        yield plain(wording.forecast(picture.forecast))
        if assumptions := picture.forecast.assumptions:
            yield f"That rests on {wording.counted(len(assumptions), 'assumption')}, which `hfr forecast` lists."
    yield from map(alert_line, picture.alerts)
    if picture.nodes:
        yield ""
        yield from node_table(picture)
    if picture.testbeds:
        yield ""
        yield from testbed_table(picture.testbeds, picture.now)
    if picture.active and with_runs:
        rows = (
            (
                a.run.number,
                a.run.name,
                a.run.hfr_id,
                a.run.state,
                a.run.testbed,
                _took(a.run, picture.now),
                a.waiting_for,
            )
            for a in picture.active
        )
        yield ""
        yield from table(("Run", "Name", "HFR ID", "State", "Testbed", "Time", "Waiting for"), rows)


def alert_line(alert: Alert) -> str:
    label = click.style("Needs you:", fg="red", bold=True) if alert.needs_person else click.style("Note:", fg="yellow")
    return f"{label} {plain(alert.text)}"


def node_table(picture: Overview) -> list[str]:
    rows = (
        (
            wording.node_name(node.node),
            *(node.progress.states[state] for state in _SHOWN_STATES),
            *(_verdicts(node.progress.verdicts), node.waiting_for),
        )
        for node in picture.nodes
    )
    return table(("Node", *(state.title() for state in _SHOWN_STATES), "Verdicts", "The queue waits for"), rows)


def testbed_table(testbeds: Iterable[TestbedView], now: float) -> list[str]:
    rows = ((t.name, t.node, t.status, wording.span(now - t.since) if t.since else "", _about(t)) for t in testbeds)
    return table(("Testbed", "Node", "Status", "For", "By, or why"), rows)


def run_table(runs: Iterable[RunView], now: float) -> list[str]:
    runs = list(runs)
    several = len({run.campaign for run in runs}) > 1
    rows = (
        (
            *(run.number, *([run.campaign] if several else []), run.name, run.node, run.prio, _state(run)),
            *(run.verdict if run.state is State.FINISHED else "", run.hfr_id, run.testbed, _took(run, now)),
            label(run.unnamed_inputs),
        )
        for run in runs
    )
    return table(
        (
            "Run",
            *(["Campaign"] if several else []),
            "Name",
            "Node",
            "Prio",
            "State",
            "Verdict",
            "HFR ID",
            "Testbed",
            "Time",
            "Inputs",
        ),
        rows,
    )


def details_lines(details: RunDetails) -> Iterator[str]:
    run = details.run
    yield plain(f"Run {run.number}: {run.name}")
    verdict = f"{run.verdict}, without a result" if run.no_result else run.verdict
    facts = {
        "Verdict": verdict if run.state is State.FINISHED else None,
        "Why": details.ending,
        "State": _state(run),
        "Workflow": f"{run.workflow} at {run.ref}" if run.workflow else None,
        "Campaign": f"{run.campaign}, where it is {run.excluded} and does not count" if run.excluded else run.campaign,
        "Node": run.node,
        "Priority": run.prio,
        "Job": f"{details.job.results} of {wording.counted(details.job.runs, 'result')}",
        "Waiting for": details.waiting_for,
        **{f"Input {key}": value for key, value in run.inputs.items()},
    }
    yield from (plain(f"  {label}: {value}") for label, value in facts.items() if value)
    for attempt in (attempt for attempt in details.attempts if not attempt.no_result):
        yield ""
        yield from map(plain, _attempt_lines(attempt))
    if spoiled := [attempt for attempt in details.attempts if attempt.no_result]:
        yield from ("", "Attempts without a result:")
        yield from (plain(f"  {line}") for attempt in spoiled for line in _attempt_lines(attempt))
    yield ""
    rows = (
        (f"{wording.local(e.at):%Y-%m-%d %H:%M:%S}", e.hfr_id, wording.change(e.source, e.target), e.reason)
        for e in details.history
    )
    yield from table(("When", "HFR ID", "Change", "Why"), rows)


def _attempt_lines(attempt: AttemptView) -> Iterator[str]:
    where = f" on {attempt.testbed}" if attempt.testbed else ""
    yield f"Attempt {attempt.hfr_id}{where}: {attempt.verdict if attempt.ended_at else 'under way'}"
    if attempt.no_result:
        yield f"  {attempt.no_result.reason}"
    yield from (f"  {link}" for link in (attempt.url, attempt.log_url) if link)
    for stage in attempt.stages:
        yield f"  {stage.name} steps: {stage.verdict if stage.ended else 'not ended'}"
        yield from (f"    {label}: {verdict}" for label, verdict in stage.steps if verdict is not Verdict.NOT_SET)
        yield from (f"    {line}" for line in log_lines(stage.log, stage.failures))
        yield from (f"    file: {file}" for file in (stage.log_file, *stage.files) if file)


def _state(run: RunView) -> str:
    if run.excluded and run.state is State.FINISHED:
        return run.excluded
    if run.no_result and run.state is State.FINISHED:
        return "finished (no result)"
    is_passed_over = run.paused and run.state is State.QUEUED
    remark = run.excluded or ("cancelling" if run.cancelling else "paused" if is_passed_over else None)
    return f"{run.state} ({remark})" if remark else run.state


def _verdicts(counts: Mapping[Verdict, int]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def _took(run: RunView, now: float) -> str:
    return "" if (seconds := run.duration(now)) is None else wording.clock(seconds)


def _about(testbed: TestbedView) -> str:
    parts = [testbed.problem]
    parts += map(wording.hold, [*filter(None, [testbed.hold]), *testbed.waiting_holds])
    if testbed.run:
        parts.append(f"run {testbed.run}{' (ended)' if testbed.is_leftover else ''}")
    elif testbed.status == "reserved" and not testbed.is_held:
        name = f"{testbed.holder}-{testbed.github_id}" if testbed.github_id else testbed.holder
        parts.append(f"somebody else: {name or 'no name given'}")
    return "; ".join(filter(None, [*parts, "its file is gone" if testbed.retired else None]))
