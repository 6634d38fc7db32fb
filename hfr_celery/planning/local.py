"""Checks a plan with the files on this host, without the store."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from hfr_celery.config.environment import Environment
from hfr_celery.config.paths import waivers_beside
from hfr_celery.config.settings import Settings, default_settings
from hfr_celery.config.topology import TopologyFolder
from hfr_celery.config.validation import nearest
from hfr_celery.core.model.lab import Lab
from hfr_celery.errors import HfrError, InputError
from hfr_celery.planning.batch import Batch
from hfr_celery.planning.reading import plan_document, raise_faults, read_batch


def read_local_batch(plan: Path | None, settings: Settings | None, params: Mapping[str, Any]) -> Batch:
    """The topology files' faults are among the batch's."""
    files, faults = TopologyFolder(settings.dir_testbeds if settings else None).read()
    lab = Lab(file.testbed for file in files) if settings and not faults else None
    chosen = settings or default_settings()
    try:
        batch = read_batch(plan_document(plan, chosen), chosen, lab, params)
    except InputError as error:
        raise InputError(*error.faults, *faults) from None
    batch.faults += faults
    if settings and settings.health_checks:
        batch.faults += _health_check_faults(settings, lab.nodes if lab else None)
    if not settings:
        batch.warnings.append("there is no settings file, so the nodes are not checked against testbeds")
    return batch


def _health_check_faults(settings: Settings, nodes: Collection[str] | None) -> Iterator[str]:
    from hfr_celery.steps.library import Library

    library = Library(Path(settings.dir_testcases))
    for node, check in (settings.health_checks or {}).items():
        if nodes is not None and node not in nodes:
            yield f"the setting health_checks names the node '{node}', which has no testbed" + nearest(node, nodes)
        try:
            library.steps_of([check.test_case])
        except InputError as error:
            yield from (f"the health check of {node}: {fault}" for fault in error.faults)


def check_waivers(batch: Batch) -> None:
    """They stop no run, but a slip in them would otherwise first show when the release is to be signed."""
    from hfr_celery.config.waivers import read_waivers

    try:
        if path := waivers_beside(Path(batch.document.source)):
            read_waivers(path)
    except InputError as error:
        batch.faults += error.faults


def check_against_github(batch: Batch, environment: Environment) -> None:
    """Faults that are already known come before a failure to ask GitHub."""
    if not batch.has_workflows:
        return
    from hfr_celery.github.client import connect
    from hfr_celery.planning.online import check_workflows

    try:
        check_workflows(batch, connect(environment))
    except HfrError as error:
        raise_faults(batch)
        error.args = (f"{error}. `hfr check --offline` checks the rest without GitHub",)
        raise
