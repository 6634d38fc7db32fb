"""What a step type is made of. Other packages build theirs from the same parts."""

import functools
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, model_validator
from pydantic.alias_generators import to_pascal

from hfr_celery.config.document import Location
from hfr_celery.config.steps import Step
from hfr_celery.config.validation import VerdictName
from hfr_celery.core.templating.expansion import Expanded

if TYPE_CHECKING:
    from hfr_celery.steps.context import Context

Problem = tuple[Location, str]

POLL_SECONDS = 0.05  # how soon a waiting step notices that it should stop


class SoftError(Exception):
    """The step went wrong. It gets `VerdictOnError`, and the next one runs."""


class AbortError(Exception):
    """The step cannot be done. As a soft error, but its values are dropped, and at top level no more steps run."""


class StoppedError(Exception):
    """The step ended early because the run was cancelled."""


def _spelled(value: object) -> object:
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


Text = Annotated[str, BeforeValidator(_spelled)]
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
    """Those that every step takes."""

    verdict_on_error: VerdictName | None = None
    no_stop: bool = False


class StepType(CommonParameters):
    """A kind of step. Its fields are its parameters, which arrive expanded and converted to their types."""

    @abstractmethod
    def run(self, context: "Context") -> None: ...

    @classmethod
    def children_problems(cls, step: Step) -> Iterator[Problem]:
        if step.children:
            yield ("Children",), f"{step.task} takes no 'Children'; only flows do"

    @classmethod
    def unknown_keys(cls, config: Mapping[str, object]) -> list[str]:
        if cls.model_config.get("extra") == "allow":
            return []
        known = cls.known_keys()
        return [key for key in config if key not in known]

    @classmethod
    @functools.cache
    def known_keys(cls) -> tuple[str, ...]:
        return tuple(field.alias or name for name, field in cls.model_fields.items())
