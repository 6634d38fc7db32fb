"""Writes the exports, and with the last of them finishes the campaign."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from hfr_celery.core.model.runs import Run
from hfr_celery.exports import files, formats
from hfr_celery.queues import Role, Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import completion
from hfr_celery.service.queries.testbeds import testbed_views
from hfr_celery.store.connection import Store

log = logging.getLogger(__name__)

_RUNS_PER_RENEWAL = 5000


class ExportPaths(NamedTuple):
    json: Path
    runs_csv: Path
    testbeds_csv: Path


def export_paths(context: ServiceContext) -> ExportPaths:
    settings, base = context.settings, context.environment.export_base
    return ExportPaths(base / settings.oper_data, base / settings.csv_data, base / settings.testbed_data)


def render(store: Store, kind: str, keep_alive: Callable[[], object] = lambda: None) -> Iterator[bytes]:
    """One export's content, piece by piece. `kind` is a field of ExportPaths."""

    def runs() -> Iterator[Run]:
        for count, run in enumerate(store.runs.all()):
            if count % _RUNS_PER_RENEWAL == 0:
                keep_alive()
            yield run

    conditions, testbeds = store.control.conditions(), testbed_views(store)
    if kind == "testbeds_csv":
        return formats.testbeds_csv(testbeds)
    if kind == "runs_csv":
        return formats.runs_csv(runs(), conditions.policy.log_url, conditions.now)
    return formats.runs_json(runs(), testbeds, conditions.now)


def export(context: ServiceContext) -> None:
    store = context.store
    with store.control.exclusive("export") as keep_alive:
        if keep_alive is None:
            return
        revision, is_last = store.campaigns.revision(), completion.is_ready_to_finish(store)
        failures = _write_all(context, keep_alive)
        problem = f"{'; '.join(failures)}. The last good files stay, scheduling goes on, and HFR tries on every tick"
        if failures and "export" not in store.notices.problems():
            log.warning("%s", problem)
        store.notices.set_problem("export", problem if failures else None)
        store.notices.pulse(Role.EXPORT, store.control.now())
        if is_last and not failures:
            store.campaigns.finish(revision, store.control.now())
            context.send(Task.MONITOR)


def _write_all(context: ServiceContext, keep_alive: Callable[[], object]) -> list[str]:
    store, paths = context.store, export_paths(context)
    campaign = store.campaigns.current()
    if campaign and campaign.id != store.campaigns.exported():
        try:
            files.move_aside(paths if paths.json.exists() or paths.runs_csv.exists() else ())
        except OSError as error:
            return [f"the last campaign's export {error.filename} cannot be moved aside: {error.strerror}"]
        store.campaigns.set_exported(campaign.id)
    failures = []
    for kind, path in paths._asdict().items():
        if kind == "testbeds_csv" or (campaign and (campaign.finished_at is None or not path.exists())):
            try:
                files.replace(path, render(store, kind, keep_alive))
            except OSError as error:
                failures.append(f"the export {path} cannot be written: {error.strerror}")
    return failures
