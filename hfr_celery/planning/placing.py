"""Checks what a plan says about testbeds against the lab: wishes, assigned testbeds and their variables."""

from collections.abc import Collection, Iterator

from hfr_celery.config.document import Location
from hfr_celery.config.plan import Entry
from hfr_celery.config.validation import nearest
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.wishes import Wish
from hfr_celery.core.templating.expansion import placeholders
from hfr_celery.planning.batch import Batch


def wish_of(entry: Entry) -> Wish | None:
    return Wish(tuple(sorted(entry.testbed)), tuple(sorted(entry.avoid))) if entry.testbed or entry.avoid else None


def wish_faults(spec: Spec, wish: Wish, lab: Lab | None) -> Iterator[str]:
    """Without a `lab`, only what can be told from the run."""
    if not spec.is_placed:
        yield "its job picks its own testbed; HFR picks only for a workflow with `testbed_input`"
    elif not spec.node:
        yield "an experiment needs a `node` to have a testbed"
    elif lab:
        known = {testbed.name for testbed in lab.testbeds}
        unknown = [name for name in (*wish.only, *wish.avoid) if name not in known]
        yield from (f"there is no testbed '{name}'" + nearest(name, known) for name in unknown)
        if not (unknown or wish.allowed(lab, spec.node)):
            names = [lab.testbed_name(machine, spec.node) for machine in lab.machines_of(spec.node)]
            yield f"that leaves no testbed of the node '{spec.node}', which has {', '.join(names) or 'none'}"


def check_placing(batch: Batch, lab: Lab | None, slot_nodes: Collection[str]) -> None:
    kinds = {(tuple(location), spec.node): spec for spec, _, location in batch.runs if spec.wish or spec.testbed_input}
    faults: dict[tuple[Location, str], None] = {}
    for (location, node), spec in kinds.items():
        if spec.wish:
            where = (*location, "testbed" if spec.wish.only else "avoid")
            faults |= dict.fromkeys((where, cause) for cause in wish_faults(spec, spec.wish, lab))
        if spec.testbed_input and node in slot_nodes:
            faults[location, f"the node '{node}' has slots, and `testbed_input` needs testbeds to name"] = None
    if lab and kinds:
        faults |= dict.fromkeys(_variable_faults(batch, lab))
    for place, cause in faults:
        batch.refuse(place, cause)


def _variable_faults(batch: Batch, lab: Lab) -> Iterator[tuple[Location, str]]:
    texts = dict.fromkeys(
        (tuple(location), spec.node, spec.wish, key, text)
        for spec, _, location in batch.runs
        if spec.testbed_input
        for key, text in spec.late_inputs.items()
    )
    for location, node, wish, key, text in texts:
        for cause in _missing_variables(text, batch.testbed_variables, lab, node, wish or Wish()):
            yield (*location, "inputs", key), cause


def _missing_variables(text: str, expected: Collection[str], lab: Lab, node: str, wish: Wish) -> Iterator[str]:
    testbeds = list(filter(None, (lab.testbed_on(machine, node) for machine in wish.allowed(lab, node))))
    for key in (found.key for found in placeholders(text) if found.group is None and found.key in expected):
        if lacking := [testbed for testbed in testbeds if key not in testbed.all_variables]:
            names = ", ".join(testbed.name for testbed in lacking)
            yield (
                f"@{{{key}}} is no variable of {names}; those named like secrets serve only steps"
                + nearest(key, lacking[0].all_variables)
            )
