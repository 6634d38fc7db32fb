"""A workflow: its file, the dispatches it accepts, and how it names its runs."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from hfr_celery.simulator.scenario import Inputs

_MAX_INPUT_CHARACTERS = 65_535


@dataclass(frozen=True)
class Input:
    required: bool = True
    choices: Sequence[str] = ()

    def declaration(self) -> dict[str, Any]:
        kind = {"type": "choice", "options": list(self.choices)} if self.choices else {"type": "string"}
        return {"required": self.required, **kind}


def _perf_inputs() -> dict[str, Input]:
    return {
        "dut": Input(choices=("vpp", "dpdk", "trex")),
        "job_type": Input(),
        "node": Input(),
        "branch": Input(),
        "suite_gen_params": Input(),
        "note": Input(required=False),
    }


@dataclass(slots=True)
class Workflow:
    """Any field but `file` may be changed while the lab runs."""

    file: str = "perf.yml"
    inputs: Mapping[str, Input] = field(default_factory=_perf_inputs)  # without the id input
    id_input: str | None = "hfr_run_id"
    job_name: str = "csit-{dut}-perf-report-{job_type}-{branch}-{node}"
    title_shows_id: bool = True
    refs: Sequence[str] = ("master",)
    readable: bool = True  # whether the token may read the file
    enabled: bool = True

    @property
    def id(self) -> int:
        return zlib.crc32(self.file.encode())

    @property
    def name(self) -> str:
        return self.file.rpartition(".")[0]

    @property
    def path(self) -> str:
        return f".github/workflows/{self.file}"

    def name_job(self, inputs: Inputs) -> str:
        return _fill(self.job_name, inputs)

    def title(self, inputs: Inputs) -> str:
        return _fill(self._run_name, inputs)

    def text(self) -> str:
        declarations = {name: declared.declaration() for name, declared in self._declared.items()}
        document = {
            "name": self.name,
            "run-name": re.sub(r"\{(.+?)\}", r"${{ inputs.\1 }}", self._run_name),
            "on": {"workflow_dispatch": {"inputs": declarations}},
            "jobs": {"test": {"runs-on": "self-hosted", "steps": [{"run": "./test.sh"}]}},
        }
        # People leave `on` unquoted, and readers have to cope with YAML taking it for a boolean.
        return yaml.safe_dump(document, sort_keys=False, width=1000).replace("\n'on':", "\non:")

    def objection(self, ref: str, inputs: Mapping[str, object]) -> str | None:
        """GitHub's message if it would refuse this dispatch."""
        if not self.enabled:
            return "Cannot trigger a 'workflow_dispatch' on a disabled workflow"
        if ref not in self.refs:
            return f"No ref found for: {ref}"
        if len(json.dumps(inputs, separators=(",", ":"), ensure_ascii=False)) > _MAX_INPUT_CHARACTERS:
            return "inputs are too large."
        if unexpected := [name for name in inputs if name not in self._declared]:
            return f"Unexpected inputs provided: {json.dumps(unexpected)}"
        for name, declared in self._declared.items():
            value = inputs.get(name)
            if isinstance(value, list | dict):
                return f"Invalid value for input '{name}'"
            if value is None and declared.required:
                return f"Required input '{name}' not provided"
            if value is not None and declared.choices and value not in declared.choices:
                return f"Provided value '{value}' for input '{name}' not in the list of allowed values"
        return None

    @property
    def _declared(self) -> Mapping[str, Input]:
        return {**self.inputs, self.id_input: Input(required=False)} if self.id_input else self.inputs

    @property
    def _run_name(self) -> str:
        return f"{self.job_name}-{{{self.id_input}}}" if self.id_input and self.title_shows_id else self.job_name


def _fill(template: str, inputs: Inputs) -> str:
    # CSIT's names have the branch `rls2602` as `2602`, and its own HFR finds a run only by that exact name.
    shown = {name: re.sub(r"^rls(?=\d+$)", "", value) for name, value in inputs.items()}
    return template.format_map(defaultdict(str, shown))
