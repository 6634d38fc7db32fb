"""Turns one workflow entry into a spec for each combination and repeat."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from hfr_celery.config.document import Location
from hfr_celery.config.plan import RunEntry, WorkflowParameters
from hfr_celery.config.validation import nearest
from hfr_celery.config.workflow_file import MAX_INPUTS
from hfr_celery.core.model.collection import Sources
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.templating.expansion import Placeholder, placeholders
from hfr_celery.planning.batch import Batch
from hfr_celery.planning.expanding import PER_REPEAT, Expander
from hfr_celery.planning.gates import gates_of
from hfr_celery.planning.placing import wish_of

MAX_INPUT_CHARACTERS = 65_535  # GitHub's limit for one dispatch


class EntrySpecs:
    def __init__(self, batch: Batch, location: Location, entry: RunEntry, expander: Expander) -> None:
        self._batch, self._location, self._entry, self._expander = batch, location, entry, expander
        self._templates = {(key, text): None for key, texts in entry.choices.items() for text in texts if "@" in text}

    def check(self, parameters: WorkflowParameters) -> None:
        inputs, where = self._entry.choices, (*self._location, "inputs")
        if self._entry.node and "node" in self._entry.inputs:
            self._batch.refuse((*self._location, "node"), "'node' is given twice; keep it in `inputs`, or beside them")
        if (name := self._expander.testbed_input) in self._entry.inputs:
            advice = "leave it out, or ask for one with `testbed` beside `inputs`"
            self._batch.refuse((*where, name), f"'{name}' is the input that HFR fills with the testbed; {advice}")
        if (count := len(self._entry.inputs) + bool(name)) >= MAX_INPUTS:
            self._batch.refuse(where, f"there are {count} inputs, and GitHub allows {MAX_INPUTS} with the hfr_id's")
        for key in dict.fromkeys(("node", *parameters.needed_params)):
            if key not in inputs and key != name:
                self._batch.refuse(where, f"the input '{key}' is missing")
        for key in self._expander.named_inputs:
            if key not in inputs and key not in parameters.needed_params and not (name and key == name):
                self._batch.refuse(where, f"the name uses {{{key}}}, which is no input here" + nearest(key, inputs))
        if sum(len(key) + max(map(len, texts)) for key, texts in inputs.items()) > MAX_INPUT_CHARACTERS:
            self._batch.refuse(where, f"the inputs are longer than GitHub's limit of {MAX_INPUT_CHARACTERS:,}")
        for key, text in self._templates:
            for placeholder in placeholders(text):
                self._check_placeholder(key, text[placeholder.start : placeholder.end], placeholder)

    def specs(self, workflow: str, parameters: WorkflowParameters, results: Sources | None) -> Iterator[Spec]:
        common, choices = self._common(workflow, parameters, results), self._entry.choices
        texts = " ".join([self._expander.program.name_template, *(text for _, text in self._templates)])
        repeats_differ, later_repeats = any(name in texts for name in PER_REPEAT), range(1, self._entry.params.repeat)
        for written in itertools.product(*([(key, text) for text in texts] for key, texts in choices.items())):
            yield (first := self._spec(common, written, 0))
            for repeat in later_repeats:
                yield self._spec(common, written, repeat) if repeats_differ else replace(first, repeat=repeat)

    def _spec(self, common: Spec, written: tuple[tuple[str, str], ...], repeat: int) -> Spec:
        expander, inputs = self._expander, dict(written)
        found = expander.expansion(inputs.get("node", ""), repeat, tuple(filter(self._templates.__contains__, written)))
        inputs |= found.inputs
        return replace(
            common,
            node=found.node,
            name=expander.name(found.node, repeat, *map(inputs.get, expander.named_inputs)),
            inputs={key: inputs[key] for key in self._entry.inputs} if self._entry.node else inputs,
            late_inputs=found.late_inputs,
            per_repeat_inputs=found.per_repeat_inputs,
            param_inputs=found.param_inputs,
            repeat=repeat,
        )

    def _common(self, workflow: str, parameters: WorkflowParameters, results: Sources | None) -> Spec:
        """What all of the entry's runs share."""
        expander, params, (gate, needs) = self._expander, self._entry.params, gates_of(self._batch, self._entry)
        return Spec(
            node="",
            name="",
            workflow=workflow,
            ref=parameters.ref,
            named_inputs=expander.named_inputs,
            id_input=parameters.id_input or "",
            program=expander.program_key,
            stages=tuple(expander.program.steps),
            results=results,
            estimate=params.estimate and params.estimate * 60,
            timeout=params.timeout and params.timeout * 60,
            recipe=expander.recipe,
            gate=gate,
            needs=needs,
            testbed_input=expander.testbed_input,
            wish=wish_of(self._entry),
        )

    def _check_placeholder(self, key: str, written: str, placeholder: Placeholder) -> None:
        where, group = (*self._location, "inputs", key), placeholder.group
        if self._expander.is_of_testbed(placeholder):
            self._batch.testbed_variables.add(placeholder.key)
        if self._expander.is_late(placeholder):
            if key == "node":
                self._batch.refuse(where, f"'node' must be known when the run is queued, and {written} is not")
        elif group is None:
            if placeholder.value(self._expander.scope("", 0)) is None:
                cause = f"{written} is no variable of a workflow's inputs, so it is sent as written"
                cause += "; it needs a `testbed_input`" * placeholder.key.startswith("Testbed")
                self._batch.warnings.append(self._batch.document.fault(where, cause))
        elif group not in ("Params", "Publish"):
            self._batch.refuse(
                where, f"{written} would be <<UNKNOWN GROUP {group}>>: the groups are Params, Publish and Secret"
            )
        elif placeholder.default is None and group == "Publish":
            self._batch.refuse(where, f"{written} would be <<UNDEFINED>>: the run has no before steps to publish it")
        elif placeholder.default is None and placeholder.key not in self._expander.program.params:
            advice = f"give --param {placeholder.key}=VALUE, or set it under descriptor.Parameters"
            self._batch.refuse(where, f"{written} would be <<UNDEFINED>>: {advice}")
