"""The plan file, as it is written."""

from datetime import date, datetime, time
from enum import StrEnum
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticUseDefault

from hfr_celery.config.descriptor import Descriptor
from hfr_celery.config.document import Document
from hfr_celery.config.results import Results
from hfr_celery.config.steps import Step
from hfr_celery.config.validation import FileModel, Minutes, Name, OneOrMore, OrEmptyList, any_case, validate
from hfr_celery.core.campaigns.naming import campaign_name
from hfr_celery.errors import TOO_MANY_FAULTS, Fault, InputError

DEFAULT_REF = "master"
_SALVAGING = "salvaging"


def _when_salvaging(*, use_default: bool) -> WrapValidator:
    """Lets a second reading of a faulty plan pass over this part, so that the rest can still be checked."""

    def check(value: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        try:
            return handler(value)
        except ValidationError:
            if info.context != _SALVAGING:
                raise
            if use_default:
                raise PydanticUseDefault from None
            return None

    return WrapValidator(check)


def _moment(value: Any) -> datetime:
    """Local time unless an offset is given. A date alone means the end of that day."""
    try:
        if len(text := str(value).strip()) <= len("2027-01-31"):
            return datetime.combine(date.fromisoformat(text), time(23, 59, 59)).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise ValueError("write it as 2027-01-31, 2027-01-31 18:00 or 2027-01-31T18:00+01:00") from None


_OrDefault, _OrBroken = _when_salvaging(use_default=True), _when_salvaging(use_default=False)
_Names = Annotated[list[Name], OneOrMore, OrEmptyList]
_Scalar = str | float | bool
_by_kind = Discriminator(lambda value: "name" if isinstance(value, str) else "entry")

Choices = Annotated[
    list[str],
    Field(min_length=1, fail_fast=True),
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=_Scalar | list[_Scalar]
    ),
]
Steps = Annotated[list[Annotated[Annotated[Name, Tag("name")] | Annotated[Step, Tag("entry")], _by_kind]], OrEmptyList]
DescriptorOrPath = Annotated[Annotated[Name, Tag("name")] | Annotated[Descriptor, Tag("entry")], _by_kind]
Deadline = Annotated[datetime, BeforeValidator(_moment, json_schema_input_type=str)]
CampaignName = Annotated[str, AfterValidator(campaign_name)]


class Queuing(StrEnum):
    SEQUENTIAL = "sequential"
    MIXED = "mixed"
    RANDOM = "random"


class Params(FileModel):
    prio: int = Field(5, ge=1, le=9)
    """1 goes first."""
    repeat: int = Field(1, ge=1, le=20)
    """How many times to run it."""
    estimate: Minutes | None = None
    """Minutes that one run takes, for the forecast until it has learned better."""
    timeout: Minutes | None = None
    """Minutes after which a run that is still testing, or any of its stages of steps, is cancelled."""


class Entry(FileModel):
    id: Name | None = None
    """What other entries call it under `needs`."""
    needs: _Names = Field(default_factory=list)
    """Its runs start only when all runs of the entries with these ids have passed."""
    params: Annotated[Params, _OrDefault] = Field(default_factory=lambda: Params.model_validate({}))
    testbed: _Names = Field(default_factory=list)
    """Its runs use only these testbeds. For experiments, and workflows with a `testbed_input`."""
    avoid: _Names = Field(default_factory=list)
    """Its runs keep off these testbeds. For experiments, and workflows with a `testbed_input`."""
    descriptor: DescriptorOrPath | None = None
    """Overrides the plan's descriptor; or the path of an ELCM descriptor."""
    results: Results | None = None
    """Where its runs leave their tests. It takes the place of the workflow's."""


class RunEntry(Entry):
    inputs: dict[str, Choices]
    """Sent to the workflow. `node` picks the testbeds, and a list makes one run for each item."""
    node: Choices | None = None
    """Picks the testbeds without being sent, for a workflow that has no input `node`."""
    before: Steps = Field(default_factory=list)
    """Steps, or names of test cases, to run before the dispatch."""
    after: Steps = Field(default_factory=list)
    """Steps, or names of test cases, to run once the workflow has ended."""

    @model_validator(mode="before")
    @classmethod
    def _node_may_stand_alone(cls, data: Any) -> Any:
        return {"inputs": {}} | data if isinstance(data, dict) and "node" in data else data

    @property
    def choices(self) -> dict[str, list[str]]:
        """The inputs, with the node wherever it is given."""
        return {"node": self.node, **self.inputs} if self.node else self.inputs


class Experiment(Entry):
    name: Name
    node: Name | None = None
    """The kind of testbed to reserve for it, if it needs one."""


class WorkflowParameters(FileModel):
    name: Name = ""
    """The runs' name, with {input} for an input's value. By default, the workflow's."""
    ref: Name = DEFAULT_REF
    """The branch or tag whose workflow file is run. Without a `master`, the default is the repository's own."""
    needed_params: Annotated[list[Name], OrEmptyList] = Field(default_factory=list)
    """Inputs that every run must give."""
    id_input: Name | None = None
    """The input that gets the hfr_id, if it is neither my_run_id nor hfr_run_id."""
    testbed_input: Name | None = None
    """HFR reserves a testbed for each run, and sends its name in this input. Without it, the job picks its own."""
    before: Steps = Field(default_factory=list)
    """Run for each run, ahead of its own."""
    after: Steps = Field(default_factory=list)
    """Run for each run, ahead of its own."""
    results: Results | None = None
    """Where the runs leave their tests."""


class Workflow(FileModel):
    runs: list[Annotated[RunEntry, _OrBroken]] = Field(min_length=1)
    parameters: Annotated[WorkflowParameters, _OrDefault] = Field(default_factory=WorkflowParameters)


class PlanParameters(FileModel):
    queuing: Annotated[Queuing, any_case(Queuing)] = Queuing.MIXED
    """The order within one priority."""
    deadline: Deadline | None = None
    """The same as the plan's own `deadline`."""


class Plan(FileModel):
    """A release's test plan."""

    workflows: dict[Name, Annotated[Workflow, _OrBroken]] = Field(default_factory=dict)
    """By the name of the workflow's file."""
    experiments: Annotated[list[Annotated[Experiment, _OrBroken]], OrEmptyList] = Field(default_factory=list)
    """Runs that a worker executes."""
    descriptor: DescriptorOrPath | None = None
    """Values for variables; or the path of an ELCM descriptor."""
    parameters: Annotated[PlanParameters, _OrDefault] = Field(default_factory=PlanParameters)
    campaign: Annotated[CampaignName | None, _OrDefault] = None
    """The campaign that its runs go into, unless --campaign names another."""
    deadline: Annotated[Deadline | None, _OrDefault] = None
    """When the plan should be finished. The forecast warns if it will not be."""


def read_plan(document: Document) -> tuple[Plan, tuple[Fault | str, ...]]:
    """The plan and its faults. If there are any, its broken workflows and entries are None."""
    try:
        return validate(Plan, document), ()
    except InputError as error:
        if TOO_MANY_FAULTS in error.faults:
            raise
        try:
            return Plan.model_validate(document.data, context=_SALVAGING, extra="ignore"), error.faults
        except ValidationError:
            raise error from None
