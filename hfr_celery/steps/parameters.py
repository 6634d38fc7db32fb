"""The models and field types that turn a step's `Config` into its parameters."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_pascal

from hfr_celery.config.validation import VerdictName, problems
from hfr_celery.core.templating.expansion import Expanded
from hfr_celery.steps.errors import AbortError

P = TypeVar("P", bound="Parameters")


def _number_as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) else value


def as_template(value: object) -> Expanded:
    if isinstance(value, Expanded):
        return value
    if isinstance(value, str | int | float):
        return Expanded(str(value))
    raise ValueError("should be a single value; put text that starts with [ or { in quotes")


def _host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|\[?[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*\]?", text):
        raise ValueError("should be a host name or an IP address, with no scheme, port or path")
    return text.strip("[]")


Text = Annotated[str, BeforeValidator(_number_as_text)]
Template = Annotated[Expanded, PlainValidator(as_template, json_schema_input_type=str)]
Host = Annotated[Text, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]
OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class Parameters(BaseModel):
    """Values from a step's `Config`. The field `max_iterations` is written `MaxIterations` there."""

    model_config = ConfigDict(alias_generator=to_pascal, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, config: Any) -> Any:
        if not isinstance(config, dict) or cls.model_config.get("extra") == "allow":
            return config
        return {key: value for key, value in config.items() if value is not None}


class CommonParameters(Parameters):
    """The parameters that every step takes."""

    verdict_on_error: VerdictName | None = None
    no_stop: bool = False


def converted(model: type[P], config: dict[str, Any]) -> P:
    try:
        return model.model_validate(config)
    except ValidationError as error:
        raise AbortError("; ".join(cause for _, cause in problems(model, error))) from None
