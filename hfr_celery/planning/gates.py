"""Checks a plan's `id` and `needs`."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from hfr_celery.config.document import Location
from hfr_celery.config.plan import Entry, Plan
from hfr_celery.config.validation import nearest
from hfr_celery.planning.batch import Batch


def check_gates(batch: Batch, plan: Plan) -> None:
    """Entries may share an id, and are then one gate."""
    entries = list(_entries(plan))
    places = {entry.id: location for location, entry in reversed(entries) if entry.id}
    order: TopologicalSorter[str] = TopologicalSorter()
    is_whole = not batch.faults  # or an id may be in an entry that could not be read
    for location, entry in entries:
        for needed in entry.needs:
            if needed not in places and is_whole:
                batch.refuse((*location, "needs"), f"no entry has the id '{needed}'" + nearest(needed, places))
        if entry.id:
            order.add(entry.id, *entry.needs)
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        batch.refuse(
            (*places[cycle[0]], "needs"), f"the needs form a cycle, so none can start: {' needs '.join(cycle)}"
        )
    batch.gates = {needed for _, entry in entries for needed in entry.needs}


def gates_of(batch: Batch, entry: Entry) -> tuple[str, tuple[str, ...]]:
    """The gate that the entry's runs are part of, if any, and those that they wait for."""
    return entry.id if entry.id and entry.id in batch.gates else "", tuple(sorted(set(entry.needs)))


def _entries(plan: Plan) -> Iterator[tuple[Location, Entry]]:
    for name, workflow in plan.workflows.items():
        for index, entry in enumerate(workflow.runs if workflow else ()):
            if entry:
                yield ("workflows", name, "runs", index), entry
    for index, experiment in enumerate(plan.experiments):
        if experiment:
            yield ("experiments", index), experiment
