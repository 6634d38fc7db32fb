"""The overview, as lines for a terminal."""

from collections.abc import Iterable, Iterator, Mapping

import click

from hfr_celery import wording
from hfr_celery.cli.output import coloured, plain, table
from hfr_celery.cli.run_display import state_of, took
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import TestbedView
from hfr_celery.core.phrases import counted, node_name, span
from hfr_celery.service.queries.alerts import Alert
from hfr_celery.service.queries.campaigns import CampaignView
from hfr_celery.service.queries.overview import Overview

_SHOWN_STATES = (State.QUEUED, State.STARTED, State.RUNNING, State.FINISHED)
_BAR = 30


def headline(picture: Overview) -> str:
    """A line for each campaign."""
    lines = (f"{campaign.name}: {_progress(campaign, picture.now)}" for campaign in picture.campaigns)
    return "\n".join(lines) or "No campaign yet. `hfr submit PLAN` starts one."


def _progress(campaign: CampaignView, now: float) -> str:
    progress, done = campaign.progress, campaign.progress.states[State.FINISHED]
    lasted = wording.clock((campaign.finished_at or now) - campaign.started_at)
    verdict = coloured(campaign.verdict) + (f" ({_verdicts(progress.verdicts)})" if progress.verdicts else "")
    excluded = {"withdrawn": campaign.withdrawn, "superseded": campaign.superseded}
    if any(excluded.values()):
        verdict += f". Not counted: {', '.join(f'{count:,} {why}' for why, count in excluded.items() if count)}"
    if campaign.finished:
        return f"Finished {counted(progress.total, 'run')} in {lasted}. Verdict: {verdict}"
    filled = _BAR * done // max(progress.total, 1)
    bar = "#" * filled + "-" * (_BAR - filled)
    return f"[{bar}] {done:,} of {counted(progress.total, 'run')} finished in {lasted}. So far: {verdict}"


def overview_lines(picture: Overview, *, with_runs: bool = True) -> Iterator[str]:
    yield headline(picture)
    if picture.forecast:
        yield plain(wording.forecast(picture.forecast))
        if assumptions := picture.forecast.assumptions:
            yield f"That rests on {counted(len(assumptions), 'assumption')}, which `hfr forecast` lists."
    yield from map(alert_line, picture.alerts)
    if picture.nodes:
        yield ""
        yield from node_table(picture)
    if picture.testbeds:
        yield ""
        yield from testbed_table(picture.testbeds, picture.now)
    if picture.active and with_runs:
        yield ""
        yield from _active_table(picture)


def _active_table(picture: Overview) -> list[str]:
    active = ((each.run, each.waiting_for) for each in picture.active)
    rows = (
        (run.number, run.name, run.hfr_id, state_of(run), run.testbed, took(run, picture.now), waiting_for)
        for run, waiting_for in active
    )
    return table(("Run", "Name", "HFR ID", "State", "Testbed", "Time", "Waiting for"), rows)


def alert_line(alert: Alert) -> str:
    label = click.style("Needs you:", fg="red", bold=True) if alert.needs_person else click.style("Note:", fg="yellow")
    return f"{label} {plain(alert.text)}"


def node_table(picture: Overview) -> list[str]:
    rows = (
        (
            node_name(node.node),
            *(node.progress.states[state] for state in _SHOWN_STATES),
            *(_verdicts(node.progress.verdicts), node.waiting_for),
        )
        for node in picture.nodes
    )
    return table(("Node", *(state.title() for state in _SHOWN_STATES), "Verdicts", "The queue waits for"), rows)


def testbed_table(testbeds: Iterable[TestbedView], now: float) -> list[str]:
    rows = ((t.name, t.node, t.status, span(now - t.since) if t.since else "", _about(t)) for t in testbeds)
    return table(("Testbed", "Node", "Status", "For", "By, or why"), rows)


def _verdicts(counts: Mapping[Verdict, int]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def _about(testbed: TestbedView) -> str:
    parts = [testbed.problem]
    parts += map(wording.hold, [*filter(None, [testbed.hold]), *testbed.waiting_holds])
    if testbed.run:
        parts.append(f"run {testbed.run}{' (ended)' if testbed.is_leftover else ''}")
    elif testbed.status == "reserved" and not testbed.is_held:
        name = f"{testbed.holder}-{testbed.github_id}" if testbed.github_id else testbed.holder
        parts.append(f"somebody else: {name or 'no name given'}")
    return "; ".join(filter(None, [*parts, "its file is gone" if testbed.retired else None]))
