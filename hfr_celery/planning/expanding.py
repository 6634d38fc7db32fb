"""Expands a workflow's inputs and its runs' names, as far as that can be done before a dispatch."""

import itertools
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from hfr_celery.core.model.specs import Program, StageName
from hfr_celery.core.templating.expansion import Placeholder, Scope, expand, placeholders
from hfr_celery.core.templating.inputs import NAME_FIELD, planned_variables, run_name, run_variables, slice_variables
from hfr_celery.core.templating.secrecy import mask, secret_values
from hfr_celery.planning.programs import recipe_of

PER_REPEAT = ("Iter0", "Iter1")
_PER_ATTEMPT = ("ExecutionId", "TempFolder")
_OF_THE_DESCRIPTOR = ("JSONParameters", "Application")

Templated = tuple[tuple[str, str], ...]  # the inputs that have placeholders, each with its text


class Expansion(NamedTuple):
    """What a spec gets from its templated inputs."""

    node: str
    inputs: dict[str, str]
    late_inputs: dict[str, str]
    per_repeat_inputs: tuple[str, ...]
    param_inputs: dict[str, str]


class Expander:
    """For all of a workflow's entries that have one program."""

    def __init__(self, key: str, program: Program, variables: Mapping[str, object], testbed_input: str) -> None:
        self.program_key, self.program, self.recipe = key, program, recipe_of(program)
        self.testbed_input = testbed_input
        self.named_inputs = tuple(dict.fromkeys(NAME_FIELD.findall(program.name_template)))
        self._assigned = {testbed_input: "@{Testbed}"} if testbed_input else {}
        self._has_before = StageName.BEFORE in program.steps
        slices = {} if self._has_before else slice_variables({})
        self._variables = {**variables, **planned_variables(program), **slices}
        self._secrets = secret_values([program.params, program.secret_inputs])
        # Most runs differ only in inputs that have nothing to expand, and that no name shows.
        self.expansion, self.name = cache(self._expansion), cache(self._name)

    def scope(self, node: str, repeat: int) -> Scope:
        return Scope(self._variables | run_variables(node, repeat), self.program.params, {})

    def is_late(self, placeholder: Placeholder) -> bool:
        """Its value is known only at the dispatch."""
        if placeholder.group is None:
            is_of_before = self._has_before and placeholder.key in slice_variables({})
            return placeholder.key in _PER_ATTEMPT or is_of_before or self.is_of_testbed(placeholder)
        return placeholder.group == "Secret" or (placeholder.group == "Publish" and self._has_before)

    def is_of_testbed(self, placeholder: Placeholder) -> bool:
        """With an assigned testbed, a variable that HFR does not know must be the testbed's."""
        if not self.testbed_input or placeholder.group is not None:
            return False
        return placeholder.key not in (*self._variables, *_PER_ATTEMPT, *slice_variables({}), *run_variables("", 0))

    def _expansion(self, node: str, repeat: int, templated: Templated) -> Expansion:
        written, found = dict(templated), {key: list(placeholders(text)) for key, text in templated}
        node = expand(node, self.scope("", repeat)) if "node" in found else node
        inputs, late = self._inputs(written, found, self.scope(node, repeat))
        per_repeat = tuple(key for key in found if any(map(_uses_repeat, found[key])))
        with_params = {key: mask(written[key], self._secrets) for key in found if any(map(_uses_params, found[key]))}
        return Expansion(node, inputs, late | self._assigned, per_repeat, with_params)

    def _name(self, node: str, repeat: int, *values: str | None) -> str:
        """`values` are those of the `named_inputs`."""
        inputs = {key: value for key, value in zip(self.named_inputs, values, strict=True) if value is not None}
        name = run_name(self.program.name_template, self._assigned | inputs, self.scope(node, repeat))
        return mask(name, self._secrets) if self._secrets else name

    def _inputs(
        self, written: dict[str, str], found: Mapping[str, list[Placeholder]], scope: Scope
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The inputs as far as they can be shown now, and the templates of those that wait for the dispatch."""
        inputs, late = dict(written), {}
        for key, its_placeholders in found.items():
            if any(map(self.is_late, its_placeholders)):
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
        cuts = [0, *(edge for p in found if self.is_late(p) for edge in (p.start, p.end)), len(text)]
        parts = [text[start:end] for start, end in itertools.pairwise(cuts)]
        parts[::2] = expand(parts[::2], scope)
        return "".join(parts)


def _uses_params(placeholder: Placeholder) -> bool:
    return placeholder.group == "Params" or (placeholder.group is None and placeholder.key in _OF_THE_DESCRIPTOR)


def _uses_repeat(placeholder: Placeholder) -> bool:
    return not placeholder.group and placeholder.key in PER_REPEAT
