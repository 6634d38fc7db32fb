"""Writes the export files, which show the campaigns under way, or else the last."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hfr_celery.core.model.runs import Run
from hfr_celery.exports import files, formats
from hfr_celery.queues import Role
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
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


def render(
    store: Store, kind: str, runs: Iterable[Run], keep_alive: Callable[[], object] = lambda: None
) -> Iterator[bytes]:
    """One export's content, piece by piece. `kind` is a field of ExportPaths."""

    def each_run() -> Iterator[Run]:
        for count, run in enumerate(runs):
            if count % _RUNS_PER_RENEWAL == 0:
                keep_alive()
            yield run

    conditions, testbeds = store.control.conditions(), testbed_views(store)
    if kind == "testbeds_csv":
        return formats.testbeds_csv(testbeds)
    if kind == "runs_csv":
        return formats.runs_csv(each_run(), conditions.policy.log_url, conditions.now)
    return formats.runs_json(each_run(), testbeds, conditions.now)


def export(context: ServiceContext, wait: float = 0) -> bool:
    """Whether the files now show how things stood when it was called."""
    store = context.store
    with store.control.exclusive("export", wait) as keep_alive:
        if keep_alive is None:
            return False
        recovery.back_up(context)  # first, as it mends a Redis that has gone back
        keep_alive()
        failures = _write_all(context, keep_alive)
        problem = f"{'; '.join(failures)}. The last good files stay, scheduling goes on, and HFR tries on every tick"
        if failures and "export" not in store.notices.problems():
            log.warning("%s", problem)
        store.notices.set_problem("export", problem if failures else None)
        store.notices.pulse(Role.EXPORT, store.control.now())
        return not failures


def _write_all(context: ServiceContext, keep_alive: Callable[[], object]) -> list[str]:
    store, paths = context.store, export_paths(context)
    campaigns, exported = store.campaigns.current(), store.campaigns.exported()
    revisions = {campaign.id: store.campaigns.revision(campaign) for campaign in campaigns}
    if campaigns and not (exported and exported.keys() <= revisions.keys()):  # they show a campaign that is to go
        try:
            files.move_aside(paths if paths.json.exists() or paths.runs_csv.exists() else ())
        except OSError as error:
            return [f"the last campaign's export {error.filename} cannot be moved aside: {error.strerror}"]
        store.campaigns.set_exported(dict.fromkeys(revisions, -1))
    is_changing = revisions != exported or not all(campaign.is_over for campaign in campaigns)
    failures = []
    for kind, path in paths._asdict().items():
        if kind == "testbeds_csv" or (campaigns and (is_changing or not path.exists())):
            try:
                files.replace(path, render(store, kind, store.runs.all(campaigns), keep_alive))
            except OSError as error:
                failures.append(f"the export {path} cannot be written: {error.strerror}")
    if campaigns and not failures:
        store.campaigns.set_exported(revisions)
    return failures
