"""A step as it is written in a test case or a plan. What its `Config` must hold is up to its type."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from hfr_celery.config.document import typed
from hfr_celery.config.validation import FileModel, Name, OrEmptyList


class Step(FileModel):
    """A `Run.*` or `Flow.*` step."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    task: Name = Field(alias="Task")
    """The step's type, such as Run.Message."""
    order: float | None = Field(None, alias="Order", allow_inf_nan=False)
    """Where a test case's top-level step runs among those of all chosen test cases."""
    config: Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else typed(value))] = Field(
        default_factory=dict, alias="Config"
    )
    """The step's parameters."""
    children: Annotated[list["Step"], OrEmptyList] = Field(default_factory=list, alias="Children")
    """The steps of a flow."""
    label: Name | None = Field(None, alias="Label")
    """The step's name in the log."""
    requirements: Annotated[list[Name], OrEmptyList] = Field(default_factory=list, alias="Requirements")
    """The ids of the resources that the step needs."""
