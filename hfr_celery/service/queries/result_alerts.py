"""Alerts about runs that may never give a result."""

from collections.abc import Iterator, Sequence

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import overruns
from hfr_celery.core.model.campaigns import NO_RESULT, Tally
from hfr_celery.core.model.runs import Run
from hfr_celery.core.phrases import counted, span
from hfr_celery.service.queries.alerts import Alert
from hfr_celery.store.connection import Store


def of_missing_results(tally: Tally) -> Iterator[Alert]:
    if count := tally.overall[NO_RESULT]:
        advice = "`hfr runs --no-result` lists them, and `hfr retry --no-result` repeats them"
        yield Alert("no result", f"{counted(count, 'run')} finished without a result; {advice}", True, True)


def of_overruns(store: Store, active: Sequence[Run], conditions: Conditions) -> Iterator[Alert]:
    learned = store.learning.results_of_jobs(overruns.lessons_needed(active))
    of_nodes = store.learning.results_of_nodes({run.spec.node for run in active})
    for run in active:
        if overrun := overruns.overrun_of(run, learned, of_nodes[run.spec.node], conditions):
            subject = (
                f"the {overrun.stage} steps of run {run.number} have" if overrun.stage else f"run {run.number} has"
            )
            usual = f"the usual {span(overrun.usual)}" if overrun.usual else "what HFR expects"
            advice = f"`hfr cancel {run.number}` ends it, and params.timeout would do so by itself"
            text = f"{subject} lasted {span(overrun.lasted)}, far beyond {usual}; {advice}"
            yield Alert(f"overrun {run.number}", text, True, True)
