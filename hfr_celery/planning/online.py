"""Checks a batch against its workflows' files on GitHub."""

from collections.abc import Hashable

from hfr_celery.config.document import Location
from hfr_celery.core.model.specs import Route, Spec
from hfr_celery.core.phrases import span
from hfr_celery.github.client import GitHub
from hfr_celery.github.workflows import Lookup, look_up, no_such_ref
from hfr_celery.planning.batch import Batch, Planned
from hfr_celery.planning.concurrency import check_concurrency

_Finding = tuple[Location, str]


def check_workflows(batch: Batch, github: GitHub) -> None:
    """Adds each workflow's route, and what is wrong, to the batch. Raises if GitHub cannot tell."""
    lookups: dict[str, Lookup] = {}
    seen: set[Hashable] = set()  # an entry's runs have the same inputs, and most values need no check
    faults: dict[_Finding, None] = {}
    warnings: dict[_Finding, None] = {}
    for run in batch.runs:
        spec = run.spec
        if spec.is_experiment:
            continue
        if not (lookup := lookups.get(spec.route_key)):
            lookup = lookups[spec.route_key] = look_up(github, spec.workflow, spec.ref, spec.id_input)
            _check_lookup(batch, run, lookup)
        checked = (run.location, *lookup.declared.restricted_values(spec)) if lookup.declared else run.location
        if checked in seen:
            continue
        seen.add(checked)
        for key, cause in lookup.declared.input_faults(spec) if lookup.declared else ():
            faults[(*run.location, "inputs", key), cause] = None
        if cause := _time_warning(spec, lookup.route):
            warnings[(*run.location, "params", "estimate"), cause] = None
    for place, cause in faults:
        batch.refuse(place, cause)
    batch.warnings += (batch.document.fault(place, cause) for place, cause in warnings)
    check_concurrency(batch, {key: lookup.declared for key, lookup in lookups.items() if lookup.declared})
    batch.routes = {key: lookup.route for key, lookup in lookups.items()}


def _check_lookup(batch: Batch, run: Planned, lookup: Lookup) -> None:
    place, route, ref = run.location[:2], lookup.route, run.spec.ref
    for cause in lookup.faults:
        batch.refuse(place, cause)
    if lookup.declared is None and not lookup.faults:
        cause = f"{route.file} cannot be read at {route.ref or ref}, so the inputs are not checked against it"
        batch.warnings.append(batch.document.fault(place, cause))
    parameters = batch.document.data["workflows"][place[1]].get("parameters")
    if route.ref and isinstance(parameters, dict) and "ref" in parameters:
        batch.refuse((*place, "parameters", "ref"), f"{no_such_ref(ref)}; the default branch is '{route.ref}'")


def _time_warning(spec: Spec, route: Route) -> str:
    if not (spec.estimate and route.time_limit and spec.estimate > route.time_limit):
        return ""
    cause = f"GitHub ends a job of {route.file} after {span(route.time_limit)}, which the estimate exceeds"
    return f"{cause}; raise the job's timeout-minutes"
