"""Runs and one run's details, as lines for a terminal."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from hfr_celery import wording
from hfr_celery.cli.output import plain, table
from hfr_celery.cli.step_logs import log_lines
from hfr_celery.core.labels import label
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import RunView
from hfr_celery.core.phrases import counted

if TYPE_CHECKING:
    from hfr_celery.service.queries.details import AttemptView, RunDetails


def run_table(runs: Iterable[RunView], now: float) -> list[str]:
    runs = list(runs)
    several = len({run.campaign for run in runs}) > 1
    rows = (
        (
            *(run.number, *[run.campaign] * several, run.name, run.node, _priority(run), state_of(run)),
            *(run.verdict if run.state is State.FINISHED else "", run.hfr_id, run.testbed, took(run, now)),
            label(run.unnamed_inputs),
        )
        for run in runs
    )
    heading = ("Name", "Node", "Prio", "State", "Verdict", "HFR ID", "Testbed", "Time", "Inputs")
    return table(("Run", *["Campaign"] * several, *heading), rows)


def details_lines(details: "RunDetails") -> Iterator[str]:
    run = details.run
    yield plain(f"Run {run.number}: {run.name}")
    verdict = f"{run.verdict}, without a result" if run.no_result else run.verdict
    facts = {
        "Verdict": verdict if run.state is State.FINISHED else None,
        "Why": details.ending,
        "State": state_of(run),
        "Workflow": f"{run.workflow} at {run.ref}" if run.workflow else None,
        "Campaign": f"{run.campaign}, where it is {run.excluded} and does not count" if run.excluded else run.campaign,
        "Node": run.node,
        "Other values": " ".join(run.other_values),
        "Priority": _priority(run),
        "Job": details.job.runs and f"{details.job.results} of {counted(details.job.runs, 'result')}",
        "Waiting for": details.waiting_for,
        **{f"Input {key}": value for key, value in run.inputs.items()},
    }
    yield from (plain(f"  {name}: {value}".replace("\n", "\n    ")) for name, value in facts.items() if value)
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


def _priority(run: RunView) -> int | str:
    return "first" if run.is_first else run.prio


def _attempt_lines(attempt: "AttemptView") -> Iterator[str]:
    where = f" on {attempt.testbed}" if attempt.testbed else ""
    yield f"Attempt {attempt.hfr_id}{where}: {attempt.verdict if attempt.ended_at else 'under way'}"
    if attempt.no_result:
        yield f"  {attempt.no_result.reason}"
    yield from (f"  {link}" for link in (attempt.url, attempt.log_url) if link)
    for stage in attempt.stages:
        yield f"  {stage.name} steps: {stage.verdict if stage.ended else 'not ended'}"
        yield from (f"    {step}: {verdict}" for step, verdict in stage.steps if verdict is not Verdict.NOT_SET)
        yield from (f"    {line}" for line in log_lines(stage.log, stage.failures))
        yield from (f"    file: {file}" for file in (stage.log_file, *stage.files) if file)


def state_of(run: RunView) -> str:
    if run.excluded and run.state is State.FINISHED:
        return run.excluded
    if run.no_result and run.state is State.FINISHED:
        return "finished (no result)"
    is_passed_over = run.paused and run.state is State.QUEUED
    remark = run.excluded or ("cancelling" if run.cancelling else "paused" if is_passed_over else None)
    return f"{run.state} ({remark})" if remark else run.state


def took(run: RunView, now: float) -> str:
    return "" if (seconds := run.duration(now)) is None else wording.clock(seconds)
