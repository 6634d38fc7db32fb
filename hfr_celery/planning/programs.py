"""Gathers a plan entry's descriptor and steps into a Program."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from hfr_celery.config.descriptor import Descriptor, read_descriptor
from hfr_celery.config.document import Location
from hfr_celery.config.environment import user_path
from hfr_celery.config.steps import Step
from hfr_celery.core.model.specs import Program, StageName
from hfr_celery.core.templating.expansion import params_used, placeholders_in
from hfr_celery.core.templating.inputs import params_used_as_secrets
from hfr_celery.core.templating.secrecy import MASK, mask, secret_values
from hfr_celery.core.templating.secret_names import is_secret_name
from hfr_celery.errors import Fault, InputError
from hfr_celery.planning.batch import Batch

if TYPE_CHECKING:
    from hfr_celery.steps.library import Library


class Programs:
    def __init__(self, batch: Batch, testcases: Path, base: Descriptor | str | None, params: Mapping[str, Any]) -> None:
        self._batch, self._testcases, self._params = batch, testcases, params
        self._keys: dict[bytes, str] = {}  # of the programs that are registered, by their content
        self._secret_params: dict[bytes, dict[str, str]] = {}  # by the parameters and the texts that may use them
        self._warnings: set[str] = set()  # each is given once, however many entries share a descriptor
        self._base = self._read(base, ("descriptor",))
        self._plain = self._over_base(Descriptor.model_validate({}))

    @property
    def shown_params(self) -> dict[str, str]:
        """The plan's own parameters under the command's, as text with secrets masked."""
        params = self._plain.parameters
        hidden = secret_values([params, *(program.secret_inputs for program in self._batch.programs.values())])
        return {key: mask(str(value), hidden) for key, value in _without_secrets(params).items()}

    def note_params(self) -> None:
        """Gives each of the batch's specs those of its shown parameters that the run uses, and no entry overrides."""

        @cache
        def used(program_key: str, *templates: str) -> dict[str, str]:
            program, plain = self._batch.programs[program_key], self._plain.parameters
            params = _used_params(program, [*templates, program.steps])
            return {
                key: text for key, text in self._batch.params.items() if key in params and params[key] == plain[key]
            }

        for spec, _, _ in self._batch.runs if self._batch.params else ():
            spec.params = used(spec.program, *spec.param_inputs.values())

    def descriptor(self, given: Descriptor | str | None, location: Location) -> Descriptor:
        """The plan's descriptor, overridden by the entry's own, and that by the command's parameters."""
        return self._plain if given is None else self._over_base(self._read(given, (*location, "descriptor")))

    def steps(self, items: Sequence[Step | str], location: Location) -> list[Any]:
        steps: list[Step] = []
        for index, item in enumerate(items):
            try:
                steps += self._library.steps_of([item]) if isinstance(item, str) else [item]
            except InputError as error:
                self._refuse(error, (*location, index))
            if isinstance(item, Step):
                from hfr_celery.steps.library import step_problems

                for place, cause in step_problems(item):
                    self._batch.refuse((*location, index, *place), cause)
        if all(isinstance(item, Step) and item.order is not None for item in items):
            steps.sort(key=lambda step: step.order or 0)
        return _stored(steps)

    def experiment_steps(self, descriptor: Descriptor, location: Location) -> list[Any]:
        if descriptor.automated and not (descriptor.test_cases or descriptor.ues):
            self._batch.refuse(location, "an experiment needs a descriptor with TestCases")
            return []
        try:
            return _stored(self._library.steps_for(descriptor))
        except InputError as error:
            self._refuse(error, (*location, "descriptor", "TestCases"))
            return []

    def register(self, program: Program, inputs: Mapping[str, list[str]]) -> str:
        """Add `program` to the batch. Its key is a digest of all but its secrets, with a random end if it has any."""
        written = [{key: texts for key, texts in inputs.items() if "@" in "".join(texts)}, program.steps]
        if (use := msgspec.json.encode([written, program.params])) not in self._secret_params:
            self._secret_params[use] = params_used_as_secrets(written, program.params)
        program.secret_inputs |= self._secret_params[use]
        if (content := msgspec.json.encode(program)) not in self._keys:
            plain = msgspec.to_builtins(program)
            key = hashlib.sha256(msgspec.json.encode(_without_secrets(plain), order="sorted")).hexdigest()[:20]
            self._keys[content] = f"{key}.{secrets.token_hex(8)}" if secret_values(plain) else key
            self._batch.programs[self._keys[content]] = program
        return self._keys[content]

    @cached_property
    def _library(self) -> "Library":
        from hfr_celery.steps.library import Library

        return Library(self._testcases)

    def _read(self, given: Descriptor | str | None, location: Location) -> Descriptor:
        try:
            descriptor = read_descriptor(user_path(given)) if isinstance(given, str) else given
        except InputError as error:
            self._refuse(error, location)
            descriptor = None
        if descriptor and (warning := descriptor.warning()) and warning not in self._warnings:
            self._warnings.add(warning)
            self._batch.warnings.append(self._batch.document.fault(location, warning))
        return descriptor or Descriptor.model_validate({})

    def _over_base(self, own: Descriptor) -> Descriptor:
        overrides = {name: getattr(own, name) for name in own.model_fields_set}
        parameters = {**self._base.parameters, **own.parameters, **self._params}
        return self._base.model_copy(update=overrides | {"parameters": parameters})

    def _refuse(self, error: InputError, location: Location) -> None:
        for fault in error.faults:
            if isinstance(fault, Fault) and fault.line:
                self._batch.faults.append(fault)
            else:
                self._batch.refuse(location, str(fault))


def program_of(descriptor: Descriptor, steps: dict[StageName, list[Any]], name_template: str = "") -> Program:
    stages = {name: listed for name, listed in steps.items() if listed or name is StageName.EXPERIMENT}
    minutes = descriptor.reservation_time
    # An experiment that is not automated is a wait of just that time.
    limit = minutes * 60 if minutes and descriptor.automated and StageName.EXPERIMENT in stages else None
    return Program(stages, descriptor.parameters, descriptor.application, minutes, limit, name_template)


def recipe_of(program: Program) -> str:
    """Unlike the program's key, it stays the same when a parameter changes that its steps do not use."""
    if not program.steps:
        return ""
    params = _used_params(program, program.steps)
    parts = {"steps": program.steps, "params": params, "of": [program.application, program.reservation_time]}
    hidden = secret_values([program.params, program.secret_inputs])
    text = msgspec.json.encode(_without_secrets(msgspec.to_builtins(parts)), order="sorted").decode()
    return hashlib.sha256(mask(text, hidden).encode()).hexdigest()[:12]


def _used_params(program: Program, written: object) -> dict[str, Any]:
    return {key: program.params[key] for key in params_used(placeholders_in(written), program.params)}


def _stored(steps: Sequence[Step]) -> list[Any]:
    return [step.model_dump(mode="json", by_alias=True, exclude_defaults=True) for step in steps]


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: MASK if is_secret_name(key) else _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return mask(value) if isinstance(value, str) else value
