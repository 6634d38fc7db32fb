"""What a plan asks of a run, and how its workflow is dispatched."""

from enum import StrEnum
from typing import Any

from msgspec import field

from hfr_celery.core.model.collection import Sources
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.wishes import Wish

EXPERIMENTS = ""  # the workflow_ref of runs that need no GitHub


class StageName(StrEnum):
    BEFORE = "before"
    EXPERIMENT = "experiment"
    AFTER = "after"


class Program(Record):
    """What a plan entry needs at run time besides its inputs. Stored once for all of the entry's runs."""

    steps: dict[StageName, list[Any]] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    application: str | None = None
    reservation_time: float | None = None  # minutes
    time_limit: float | None = None  # seconds, for an experiment
    name_template: str = ""
    secret_inputs: dict[str, str] = field(default_factory=dict)  # by the variables that stand in for them


class Spec(Record):
    """What the plan asks for."""

    node: str
    name: str
    workflow: str = ""  # empty for an experiment
    ref: str = ""
    inputs: dict[str, str] = field(default_factory=dict)  # expanded as far as the plan allows
    late_inputs: dict[str, str] = field(default_factory=dict)  # templates of those that are expanded at dispatch
    per_repeat_inputs: tuple[str, ...] = ()  # those that differ between repeats of one job
    named_inputs: tuple[str, ...] = ()  # those that its name shows
    id_input: str = ""  # empty: whichever the workflow declares
    program: str = ""  # a Program's digest
    stages: tuple[StageName, ...] = ()
    results: Sources | None = None  # where its tests are collected from
    repeat: int = 0
    estimate: float | None = None  # seconds
    timeout: float | None = None  # seconds for which it may test, and for which each of its stages may last
    param_inputs: dict[str, str] = field(default_factory=dict)  # templates of the inputs that use a parameter
    params: dict[str, str] = field(default_factory=dict)  # the plan's own parameters that it uses, secrets masked
    recipe: str = ""  # a digest of its steps and of the parameters that they use
    gate: str = ""  # its entry's id, if another entry needs that
    needs: tuple[str, ...] = ()  # the gates that must be open before it starts
    testbed_input: str = ""  # the input that names the testbed which HFR has reserved; empty if its job picks one
    wish: Wish | None = None  # the testbeds that its entry asks for or avoids

    @property
    def is_placed(self) -> bool:
        """HFR picks and reserves its machine."""
        return self.is_experiment or bool(self.testbed_input)

    @property
    def is_experiment(self) -> bool:
        return not self.workflow

    @property
    def workflow_ref(self) -> str:
        """Where it is dispatched. Runs with one workflow_ref are paused together."""
        return f"{self.workflow}@{self.ref}" if self.workflow else EXPERIMENTS

    @property
    def program_digest(self) -> str:
        """Without the random end that the key of a program with secrets has."""
        return self.program.partition(".")[0]

    @property
    def route_key(self) -> str:
        return f"{self.workflow_ref} {self.id_input}"

    @property
    def work(self) -> str:
        """The workflow, which a plan may name with or without its file's ending; or the experiment."""
        return self.workflow.removesuffix(".yml").removesuffix(".yaml") or self.name

    @property
    def job_inputs(self) -> dict[str, str]:
        """Those that all repeats share."""
        return {key: value for key, value in self.inputs.items() if key not in self.per_repeat_inputs}

    @property
    def job_identity(self) -> tuple[Any, ...]:
        """Equal for the repeats of one job."""
        return (self.node, self.work, self.ref, *sorted(self.job_inputs.items()))

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal for two runs that do the same work."""
        return (self.node, self.work, self.ref, *sorted(self.inputs.items()))

    @property
    def full_identity(self) -> tuple[Any, ...]:
        """Equal for two runs that do the same work with the same steps."""
        return (self.identity, self.recipe)


class Route(Record):
    """How a workflow is dispatched."""

    file: str
    id_input: str
    first_title: str = ""  # what its runs show until GitHub has filled in their run-name
    time_limit: float | None = None  # seconds after which GitHub ends its job; None if unknown
    ref: str = ""  # the branch to use where the plan named none and its default is missing
    booleans: tuple[str, ...] = ()  # the inputs of that type
