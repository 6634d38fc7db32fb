"""Turns one workflow entry into a spec for each combination and repeat."""

import itertools
from collections.abc import Hashable, Iterator, Mapping

from msgspec.structs import replace

from hfr_celery.config.document import Location
from hfr_celery.config.plan import RunEntry, WorkflowParameters
from hfr_celery.config.validation import nearest
from hfr_celery.config.workflow_file import MAX_INPUTS
from hfr_celery.core.model.collection import Sources
from hfr_celery.core.model.specs import Spec, StageName
from hfr_celery.core.templating.expansion import Placeholder, Scope, expand, placeholders
from hfr_celery.core.templating.inputs import NAME_FIELD, planned_variables, run_name, run_variables, slice_variables
from hfr_celery.core.templating.secrecy import mask, secret_values
from hfr_celery.planning.batch import Batch
from hfr_celery.planning.gates import gates_of
from hfr_celery.planning.placing import wish_of
from hfr_celery.planning.programs import recipe_of

MAX_INPUT_CHARACTERS = 65_535  # GitHub's limit for one dispatch
_PER_ATTEMPT = ("ExecutionId", "TempFolder")
_OF_THE_DESCRIPTOR = ("JSONParameters", "Application")
_PER_REPEAT = ("Iter0", "Iter1")


def _uses_params(placeholder: Placeholder) -> bool:
    return placeholder.group == "Params" or (placeholder.group is None and placeholder.key in _OF_THE_DESCRIPTOR)


def _uses_repeat(placeholder: Placeholder) -> bool:
    return not placeholder.group and placeholder.key in _PER_REPEAT


class EntrySpecs:
    def __init__(
        self,
        batch: Batch,
        location: Location,
        entry: RunEntry,
        program_key: str,
        variables: Mapping[str, object],
        testbed_input: str,
    ) -> None:
        self._batch, self._location, self._entry, self._program_key = batch, location, entry, program_key
        self._testbed_input = testbed_input
        self._assigned = {testbed_input: "@{Testbed}"} if testbed_input else {}
        self._program = batch.programs[program_key]
        self._named_inputs = tuple(dict.fromkeys(NAME_FIELD.findall(self._program.name_template)))
        self._has_before = StageName.BEFORE in self._program.steps
        slices = {} if self._has_before else slice_variables({})
        self._variables = {**variables, **planned_variables(self._program), **slices}
        self._secrets = secret_values([self._program.params, self._program.secret_inputs])
        self._templates = {
            (key, text): list(placeholders(text))
            for key, texts in entry.choices.items()
            for text in texts
            if "@" in text
        }
        # Most combinations of an entry differ only in inputs that have nothing to expand, and that no name shows.
        self._expansions: dict[Hashable, Spec] = {}
        self._names: dict[Hashable, str] = {}

    def check(self, parameters: WorkflowParameters) -> None:
        inputs, where = self._entry.choices, (*self._location, "inputs")
        if self._entry.node and "node" in self._entry.inputs:
            self._batch.refuse((*self._location, "node"), "'node' is given twice; keep it in `inputs`, or beside them")
        if (name := self._testbed_input) in self._entry.inputs:
            advice = "leave it out, or ask for one with `testbed` beside `inputs`"
            self._batch.refuse((*where, name), f"'{name}' is the input that HFR fills with the testbed; {advice}")
        if (count := len(self._entry.inputs) + bool(name)) >= MAX_INPUTS:
            self._batch.refuse(where, f"there are {count} inputs, and GitHub allows {MAX_INPUTS} with the hfr_id's")
        for key in dict.fromkeys(("node", *parameters.needed_params)):
            if key not in inputs and key != name:
                self._batch.refuse(where, f"the input '{key}' is missing")
        for key in self._named_inputs:
            if key not in inputs and key not in parameters.needed_params and not (name and key == name):
                self._batch.refuse(where, f"the name uses {{{key}}}, which is no input here" + nearest(key, inputs))
        if sum(len(key) + max(map(len, texts)) for key, texts in inputs.items()) > MAX_INPUT_CHARACTERS:
            self._batch.refuse(where, f"the inputs are longer than GitHub's limit of {MAX_INPUT_CHARACTERS:,}")
        for (key, text), found in self._templates.items():
            for placeholder in found:
                self._check_placeholder(key, text[placeholder.start : placeholder.end], placeholder)

    def specs(self, workflow: str, parameters: WorkflowParameters, results: Sources | None) -> Iterator[Spec]:
        common, choices = self._common(workflow, parameters, results), self._entry.choices
        texts = " ".join([self._program.name_template, *(text for _, text in self._templates)])
        repeats_differ, later_repeats = any(name in texts for name in _PER_REPEAT), range(1, self._entry.params.repeat)
        for values in itertools.product(*choices.values()):
            written = dict(zip(choices, values, strict=True))
            yield (first := self._spec(common, written, 0))
            for repeat in later_repeats:
                yield self._spec(common, written, repeat) if repeats_differ else replace(first, repeat=repeat)

    def _spec(self, common: Spec, written: dict[str, str], repeat: int) -> Spec:
        templated = tuple(filter(self._templates.__contains__, written.items()))
        if (variant := (written.get("node", ""), repeat, templated)) not in self._expansions:
            self._expansions[variant] = self._expanded(common, *variant)
        spec = self._expansions[variant]
        inputs = written | spec.inputs
        if (shown := (spec.node, repeat, *map(inputs.get, self._named_inputs))) not in self._names:
            self._names[shown] = self._name(spec, inputs)
        sent = {key: inputs[key] for key in self._entry.inputs} if self._entry.node else inputs
        return replace(spec, name=self._names[shown], inputs=sent)

    def _common(self, workflow: str, parameters: WorkflowParameters, results: Sources | None) -> Spec:
        """What all of the entry's runs share."""
        params, (gate, needs) = self._entry.params, gates_of(self._batch, self._entry)
        return Spec(
            node="",
            name="",
            workflow=workflow,
            ref=parameters.ref,
            named_inputs=self._named_inputs,
            id_input=parameters.id_input or "",
            program=self._program_key,
            stages=tuple(self._program.steps),
            results=results,
            estimate=params.estimate and params.estimate * 60,
            timeout=params.timeout and params.timeout * 60,
            recipe=recipe_of(self._program),
            gate=gate,
            needs=needs,
            testbed_input=self._testbed_input,
            wish=wish_of(self._entry),
        )

    def _expanded(self, common: Spec, node: str, repeat: int, templated: tuple[tuple[str, str], ...]) -> Spec:
        """A spec without a name, whose only inputs are the `templated`: those with placeholders, each with its text."""
        written, found = dict(templated), {key: self._templates[key, text] for key, text in templated}
        node = expand(node, self._scope("", repeat)) if "node" in found else node
        inputs, late = self._inputs(written, found, self._scope(node, repeat))
        per_repeat = tuple(key for key in found if any(map(_uses_repeat, found[key])))
        with_params = {key: mask(written[key], self._secrets) for key in found if any(map(_uses_params, found[key]))}
        return replace(
            common,
            node=node,
            repeat=repeat,
            inputs=inputs,
            late_inputs=late | self._assigned,
            per_repeat_inputs=per_repeat,
            param_inputs=with_params,
        )

    def _name(self, spec: Spec, inputs: dict[str, str]) -> str:
        name = run_name(self._program.name_template, self._assigned | inputs, self._scope(spec.node, spec.repeat))
        return mask(name, self._secrets) if self._secrets else name

    def _scope(self, node: str, repeat: int) -> Scope:
        return Scope(self._variables | run_variables(node, repeat), self._program.params, {})

    def _inputs(
        self, written: dict[str, str], found: Mapping[str, list[Placeholder]], scope: Scope
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The inputs as far as they can be shown now, and the templates of those that wait for the dispatch."""
        inputs, late = dict(written), {}
        for key, its_placeholders in found.items():
            if any(map(self._is_late, its_placeholders)):
                late[key] = written[key]
                inputs[key] = mask(self._preview(written[key], its_placeholders, scope), self._secrets)
                continue
            value = expand(written[key], scope)
            inputs[key] = mask(value, self._secrets)
            if inputs[key] != value:
                late[key] = written[key]
        return inputs, late

    def _preview(self, text: str, found: list[Placeholder], scope: Scope) -> str:
        """`text` with the late placeholders left standing."""
        cuts = [0, *(edge for p in found if self._is_late(p) for edge in (p.start, p.end)), len(text)]
        parts = [text[start:end] for start, end in itertools.pairwise(cuts)]
        parts[::2] = expand(parts[::2], scope)
        return "".join(parts)

    def _is_late(self, placeholder: Placeholder) -> bool:
        if placeholder.group is None:
            is_of_before = self._has_before and placeholder.key in slice_variables({})
            return placeholder.key in _PER_ATTEMPT or is_of_before or self._is_of_testbed(placeholder)
        return placeholder.group == "Secret" or (placeholder.group == "Publish" and self._has_before)

    def _is_of_testbed(self, placeholder: Placeholder) -> bool:
        """With an assigned testbed, a variable that HFR does not know must be the testbed's."""
        key, known = placeholder.key, (*_PER_ATTEMPT, *slice_variables({}), *run_variables("", 0))
        return (
            bool(self._testbed_input) and placeholder.group is None and key not in self._variables and key not in known
        )

    def _check_placeholder(self, key: str, written: str, placeholder: Placeholder) -> None:
        where, group = (*self._location, "inputs", key), placeholder.group
        if self._is_of_testbed(placeholder):
            self._batch.testbed_variables.add(placeholder.key)
        if self._is_late(placeholder):
            if key == "node":
                self._batch.refuse(where, f"'node' must be known when the run is queued, and {written} is not")
        elif group is None:
            if placeholder.value(self._scope("", 0)) is None:
                cause = f"{written} is no variable of a workflow's inputs, so it is sent as written"
                cause += "; it needs a `testbed_input`" * placeholder.key.startswith("Testbed")
                self._batch.warnings.append(self._batch.document.fault(where, cause))
        elif group not in ("Params", "Publish"):
            self._batch.refuse(
                where, f"{written} would be <<UNKNOWN GROUP {group}>>: the groups are Params, Publish and Secret"
            )
        elif placeholder.default is None and group == "Publish":
            self._batch.refuse(where, f"{written} would be <<UNDEFINED>>: the run has no before steps to publish it")
        elif placeholder.default is None and placeholder.key not in self._program.params:
            advice = f"give --param {placeholder.key}=VALUE, or set it under descriptor.Parameters"
            self._batch.refuse(where, f"{written} would be <<UNDEFINED>>: {advice}")
