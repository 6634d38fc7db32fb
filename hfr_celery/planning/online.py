"""Checks a batch against its workflows' files on GitHub."""

from hfr_celery.github.client import GitHub
from hfr_celery.github.workflows import Lookup, look_up
from hfr_celery.planning.batch import Batch


def check_workflows(batch: Batch, github: GitHub) -> None:
    """Adds each workflow's route, and what is wrong, to the batch. Raises if GitHub cannot tell."""
    lookups: dict[str, Lookup] = {}
    faults: dict[tuple[tuple[str | int, ...], str], None] = {}
    for spec, _, location in batch.runs:
        if spec.is_experiment:
            continue
        if spec.route_key not in lookups:
            lookup = lookups[spec.route_key] = look_up(github, spec.workflow, spec.ref, spec.id_input)
            faults |= {(tuple(location[:2]), cause): None for cause in lookup.faults}
            if lookup.declared is None and not lookup.faults:
                cause = f"{lookup.route.file} cannot be read at {spec.ref}, so the inputs are not checked against it"
                batch.warnings.append(batch.document.fault(location[:2], cause))
        if declared := lookups[spec.route_key].declared:
            faults |= {((*location, "inputs", key), cause): None for key, cause in declared.input_faults(spec)}
    for place, cause in faults:
        batch.refuse(place, cause)
    batch.routes = {key: lookup.route for key, lookup in lookups.items()}
