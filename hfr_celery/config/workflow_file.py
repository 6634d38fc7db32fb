"""What a GitHub workflow's file declares, and whether a run fits it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hfr_celery.config.document import parse_document
from hfr_celery.config.validation import nearest
from hfr_celery.core.model.runs import Spec

ID_INPUTS = ("my_run_id", "hfr_run_id")


@dataclass(frozen=True)
class WorkflowFile:
    name: str
    inputs: dict[str, dict[str, Any]] | None  # None: it cannot be dispatched
    run_name: str

    @classmethod
    def parse(cls, content: bytes, name: str) -> "WorkflowFile":
        data = _mapping(parse_document(content, name).data)
        triggers = data.get("on")
        inputs = None
        if "workflow_dispatch" in (triggers if isinstance(triggers, dict | list) else [triggers]):
            declared = _mapping(_mapping(_mapping(triggers).get("workflow_dispatch")).get("inputs"))
            inputs = {key: _mapping(value) for key, value in declared.items()}
        return cls(name, inputs, str(data.get("run-name") or ""))

    def id_input(self, chosen: str) -> str:
        declared = [name for name in ID_INPUTS if name in (self.inputs or {})]
        return chosen or next(filter(self._shows, declared), None) or next(iter(declared), ID_INPUTS[0])

    def own_faults(self, chosen_id_input: str) -> Iterator[str]:
        """What keeps HFR from starting and finding any run of it."""
        name = self.id_input(chosen_id_input)
        if self.inputs is None:
            yield f"{self.name} has no workflow_dispatch trigger"
            return
        if name not in self.inputs:
            yield (
                f"{self.name} has no input for the hfr_id. Add under on.workflow_dispatch.inputs:\n"
                f"    {name}:\n      required: true\n      type: string"
            )
        if not self._shows(name):
            title = self.run_name.strip() or self.name.rsplit(".", 1)[0]
            line = f"run-name: {title}-${{{{ inputs.{name} }}}}"
            yield f"{self.name} does not show the hfr_id in its title. Write:\n    {line}"

    def input_faults(self, spec: Spec) -> Iterator[tuple[str, str]]:
        """The inputs of `spec` that GitHub would refuse, each with the cause."""
        if self.inputs is None:
            return
        id_input = self.id_input(spec.id_input)
        for key, value in spec.inputs.items():
            if key == id_input:
                yield key, f"'{key}' is the input that HFR fills with the hfr_id; leave it out"
            elif key not in self.inputs:
                yield key, f"{self.name} has no input '{key}'" + nearest(key, self.inputs)
            elif key not in spec.late_inputs and (allowed := self._allowed(key)) and value not in allowed:
                yield key, f"{self.name} does not allow '{value}' for '{key}', only {', '.join(allowed)}"
        for key, declared in self.inputs.items():
            required = str(declared.get("required")).lower() == "true" and declared.get("default") is None
            if required and key != id_input and key not in spec.inputs:
                yield key, f"{self.name} requires the input '{key}'"

    def _shows(self, name: str) -> bool:
        return bool(re.search(rf"inputs(\.|\[['\"]){re.escape(name)}(?![\w-])", self.run_name, re.IGNORECASE))

    def _allowed(self, key: str) -> list[str]:
        declared = (self.inputs or {})[key]
        if declared.get("type") == "boolean":
            return ["true", "false"]
        options = declared.get("options") if declared.get("type") == "choice" else None
        return [str(option or "") for option in options] if isinstance(options, list) else []


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
