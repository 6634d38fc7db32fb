"""What a GitHub workflow's file declares, and whether a run fits it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from hfr_celery.config.document import parse_document
from hfr_celery.config.validation import nearest
from hfr_celery.config.workflow_jobs import ConcurrencyGroup, concurrency_groups, time_limit
from hfr_celery.core.model.specs import Spec
from hfr_celery.errors import InputError

ID_INPUTS = ("my_run_id", "hfr_run_id")
MAX_INPUTS = 25  # GitHub's limit for one workflow
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class WorkflowFile:
    name: str
    inputs: dict[str, dict[str, Any]] | None  # None: it cannot be dispatched
    run_name: str
    groups: tuple[ConcurrencyGroup, ...]
    time_limit: float | None  # seconds

    @classmethod
    def parse(cls, content: bytes, name: str) -> "WorkflowFile":
        """Raises an InputError if it is not the YAML that GitHub reads."""
        document = parse_document(content, name)
        if document.faults:
            raise InputError(*document.faults)
        data = _mapping(document.data)
        triggers = data.get("on")
        inputs = None
        if "workflow_dispatch" in (triggers if isinstance(triggers, dict | list) else [triggers]):
            declared = _mapping(_mapping(_mapping(triggers).get("workflow_dispatch")).get("inputs"))
            inputs = {key: _mapping(value) for key, value in declared.items()}
        return cls(name, inputs, str(data.get("run-name") or ""), tuple(concurrency_groups(data)), time_limit(data))

    @property
    def booleans(self) -> tuple[str, ...]:
        return tuple(key for key, declared in (self.inputs or {}).items() if declared.get("type") == "boolean")

    @property
    def defaults(self) -> dict[str, str]:
        return {key: str(declared.get("default") or "") for key, declared in (self.inputs or {}).items()}

    def filled_by_hfr(self, spec: Spec) -> tuple[str, ...]:
        """The inputs whose values HFR chooses for each attempt."""
        return tuple(filter(None, (self.id_input(spec.id_input), spec.testbed_input)))

    def id_input(self, chosen: str) -> str:
        return chosen or self._usual_id_input

    @cached_property
    def _usual_id_input(self) -> str:
        declared = [name for name in ID_INPUTS if name in (self.inputs or {})]
        return next(filter(self._shows, declared), None) or next(iter(declared), ID_INPUTS[0])

    def own_faults(self, chosen_id_input: str) -> Iterator[str]:
        """What keeps HFR from starting and finding any run of it."""
        name = self.id_input(chosen_id_input)
        if self.inputs is None:
            yield f"{self.name} has no workflow_dispatch trigger"
            return
        if (count := len({*self.inputs, name})) > MAX_INPUTS:
            yield f"{self.name} has {count} inputs with the hfr_id's, and GitHub allows {MAX_INPUTS}"
        if name not in self.inputs:
            yield (
                f"{self.name} has no input for the hfr_id. Add under on.workflow_dispatch.inputs:\n"
                f"    {name}:\n      required: true\n      type: string"
            )
        if not self._shows(name):
            title = self.run_name.strip().replace("\n", " ") or self.name.rsplit(".", 1)[0]
            line = "run-name: " + _as_yaml(f"{title}-${{{{ inputs.{name} }}}}")
            yield f"{self.name} does not show the hfr_id in its title. Write:\n    {line}"

    def input_faults(self, spec: Spec) -> Iterator[tuple[str, str]]:
        """The inputs of `spec` that GitHub would refuse, each with the cause."""
        if self.inputs is None:
            return
        id_input = self.id_input(spec.id_input)
        for key, value in spec.inputs.items():
            if key == id_input:
                yield key, f"'{key}' is the input that HFR fills with the hfr_id; leave it out"
            elif key == "node" and key not in self.inputs:
                yield key, f"{self.name} has no input 'node'. To pick testbeds without it, write `node` beside `inputs`"
            elif key not in self.inputs:
                yield key, f"{self.name} has no input '{key}'" + nearest(key, self.inputs)
            elif key not in self._restricted or key in spec.late_inputs:
                continue
            elif allowed := _instead_of(value, self.inputs[key]):
                yield key, f"{self.name} does not allow '{value}' for '{key}', only {allowed}"
        if (key := spec.testbed_input) and key not in self.inputs:
            yield key, f"{self.name} has no input '{key}', which testbed_input names" + nearest(key, self.inputs)
        for key in self._required:
            if key not in spec.inputs and key not in (id_input, spec.testbed_input):
                yield key, f"{self.name} requires the input '{key}'" + ("; move it into `inputs`" * (key == "node"))

    def restricted_values(self, spec: Spec) -> list[str | None]:
        """The only values of `spec` that its faults depend on."""
        return [None if key in spec.late_inputs else spec.inputs.get(key) for key in self._restricted]

    @cached_property
    def _restricted(self) -> set[str]:
        return {key for key, declared in (self.inputs or {}).items() if declared.get("type", "string") != "string"}

    @cached_property
    def _required(self) -> list[str]:
        needed = {
            key: str(declared.get("required")).lower() == "true" and declared.get("default") is None
            for key, declared in (self.inputs or {}).items()
        }
        return [key for key, is_needed in needed.items() if is_needed]

    def _shows(self, name: str) -> bool:
        return bool(re.search(rf"inputs(\.|\[['\"]){re.escape(name)}(?![\w-])", self.run_name, re.IGNORECASE))


def _instead_of(value: str, declared: dict[str, Any]) -> str | None:
    """What an input allows, if it does not allow `value`."""
    match declared.get("type"), declared.get("options"):
        case "boolean", _ if value.lower() not in ("true", "false"):
            return "true, false"
        case "number", _ if not _NUMBER.fullmatch(value):
            return "a number"
        case "choice", [*options] if value not in (allowed := [str(option or "") for option in options]):
            return ", ".join(allowed)
    return None


def _as_yaml(text: str) -> str:
    """In quotes only if it needs them."""
    is_plain = yaml.safe_dump([text], allow_unicode=True, width=10 * len(text)) == f"- {text}\n"
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
