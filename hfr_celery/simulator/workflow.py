"""A workflow: its file, the dispatches it accepts, and how it names its runs."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from hfr_celery.simulator.scenario import Inputs

JOB_NAME = "test"
_MAX_INPUTS = 25
_MAX_INPUT_CHARACTERS = 65_535


@dataclass(frozen=True)
class Input:
    required: bool = True
    choices: Sequence[str] = ()
    type: Literal["string", "boolean", "number"] = "string"  # unless it has choices

    def declaration(self) -> dict[str, Any]:
        kind = {"type": "choice", "options": list(self.choices)} if self.choices else {"type": self.type}
        return {"required": self.required, **kind}

    def allows(self, value: object) -> bool:
        text = value if isinstance(value, str) else json.dumps(value)
        if self.choices:
            return text in self.choices
        pattern = {"string": r"(?s).*", "boolean": "true|false", "number": r"-?\d+(\.\d+)?"}[self.type]
        return bool(re.fullmatch(pattern, text))


@dataclass(frozen=True)
class Concurrency:
    group: str = "lab"  # may name inputs, as a job's name does
    cancel_in_progress: bool = False
    queue_all: bool = False  # otherwise one run may be pending, and a newer one cancels it

    def declaration(self) -> dict[str, Any]:
        policy = {"queue": "max"} if self.queue_all else {"cancel-in-progress": self.cancel_in_progress}
        return {"group": _with_expressions(self.group), **policy}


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
    testbed_input: str | None = None  # its jobs test on the testbed named there, and reserve nothing
    concurrency: Concurrency | None = None
    timeout_minutes: float | None = None
    needs_approval: bool = False  # each run waits for `Job.approve`
    parses: bool = True  # otherwise its file is broken, and every dispatch is refused
    starts: bool = True  # otherwise every run ends as `startup_failure`
    source: str | None = None  # served as its file, in place of the text made from these fields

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

    def group(self, inputs: Inputs) -> str:
        return _fill(self.concurrency.group, inputs).lower() if self.concurrency else ""

    def text(self) -> str:
        if not self.parses:
            return f"name: {self.name}\non: [workflow_dispatch\n"
        if self.source is not None:
            return self.source
        job = {
            "runs-on": "self-hosted",
            **({"timeout-minutes": self.timeout_minutes} if self.timeout_minutes else {}),
            **({"environment": "lab"} if self.needs_approval else {}),
            "steps": [{"run": "./test.sh"}],
        }
        declarations = {name: declared.declaration() for name, declared in self._declared.items()}
        document = {
            "name": self.name,
            "run-name": _with_expressions(self._run_name),
            "on": {"workflow_dispatch": {"inputs": declarations}},
            **({"concurrency": self.concurrency.declaration()} if self.concurrency else {}),
            "jobs": {JOB_NAME: job},
        }
        # People leave `on` unquoted, and readers have to cope with YAML taking it for a boolean.
        return yaml.safe_dump(document, sort_keys=False, width=1000).replace("\n'on':", "\non:")

    def objection(self, ref: str, inputs: Mapping[str, object]) -> str | None:
        """GitHub's message if it would refuse this dispatch."""
        if not self.enabled:
            return "Cannot trigger a 'workflow_dispatch' on a disabled workflow"
        if ref not in self.refs:
            return f"No ref found for: {ref}"
        if not self.parses:
            return "Invalid Argument - failed to parse workflow: (Line: 2, Col: 5): The sequence is not closed"
        if len(self._declared) > _MAX_INPUTS:
            return f"Invalid Argument - failed to parse workflow: you may only define up to {_MAX_INPUTS} `inputs`"
        return self._objection_to(inputs)

    def _objection_to(self, inputs: Mapping[str, object]) -> str | None:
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
            if value is not None and not declared.allows(value):
                return f"Provided value '{value}' for input '{name}' not in the list of allowed values"
        return None

    @property
    def _declared(self) -> Mapping[str, Input]:
        own = {self.id_input: Input(required=False), self.testbed_input: Input()}
        return {**self.inputs, **{name: declared for name, declared in own.items() if name}}

    @property
    def _run_name(self) -> str:
        return f"{self.job_name}-{{{self.id_input}}}" if self.id_input and self.title_shows_id else self.job_name


def _with_expressions(template: str) -> str:
    return re.sub(r"\{(.+?)\}", r"${{ inputs.\1 }}", template)


def _fill(template: str, inputs: Inputs) -> str:
    # CSIT's names have the branch `rls2602` as `2602`, and its own HFR finds a run only by that exact name.
    shown = {name: re.sub(r"^rls(?=\d+$)", "", value) for name, value in inputs.items()}
    return template.format_map(defaultdict(str, shown))
