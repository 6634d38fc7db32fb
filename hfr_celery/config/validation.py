"""Checks a document against a pydantic model, and words what is wrong for the person who wrote it."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    model_validator,
)
from pydantic_core import ErrorDetails

from hfr_celery.config.document import Document, Location
from hfr_celery.config.elcm import is_elcm_setting
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.errors import MAX_FAULTS, TOO_MANY_FAULTS, Fault, InputError

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "list_type": "should be a list",
    "string_type": "should be a single value",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number",
    "bool_parsing": "should be true or false",
    "string_too_short": "is empty",
    "too_short": "is empty",
}


@dataclass
class _Count:
    faults: int = 0


class FileModel(BaseModel):
    """A part of a user's file. Unknown keys are refused, and fields' docstrings reach the JSON Schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _unless_faults_abound(cls, data: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if not isinstance(count := info.context, _Count):
            return handler(data)
        earlier = count.faults
        try:
            return handler(data) if earlier <= MAX_FAULTS else None
        except ValidationError as error:
            count.faults = earlier + error.error_count()
            raise


def any_case(choices: type[StrEnum]) -> BeforeValidator:
    """Lets a fixed choice be written in any letter case."""
    known = {choice.lower(): choice for choice in choices}
    return BeforeValidator(lambda value: known.get(value.strip().lower(), value) if isinstance(value, str) else value)


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
VerdictName = Annotated[Verdict, any_case(Verdict)]
Minutes = Annotated[float, Field(gt=0, le=1e6, allow_inf_nan=False)]
OrEmptyList = BeforeValidator(lambda value: [] if value is None else value)  # ELCM's files leave keys without a value
OneOrMore = BeforeValidator(
    lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]
)


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a sentence that refuses `word`: the most similar of `known`."""
    by_lower = {name.lower(): name for name in known}
    match = difflib.get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=0)
    return f"; the nearest known one is '{by_lower[match[0]]}'" if match else ""


def validate(model: type[M], document: Document) -> M:
    """The document as `model`, or an InputError with every fault in it."""
    if document.data is None:
        raise InputError(Fault(document.source, None, "is empty"))
    try:
        value = model.model_validate(document.data, context=_Count())
    except ValidationError as error:
        found = (document.fault(*problem) for problem in islice(problems(model, error), MAX_FAULTS))
        faults = [*document.faults, *found]
        faults.sort(key=lambda fault: fault.line or 0)
        raise InputError(*faults, *([TOO_MANY_FAULTS] if error.error_count() > MAX_FAULTS else [])) from None
    if document.faults:
        raise InputError(*document.faults)
    return value


def problems(model: type[BaseModel], error: ValidationError) -> Iterator[tuple[Location, str]]:
    """Each error's place and cause. Values are left out, since one may be a password."""
    for details in error.errors(include_url=False):
        yield details["loc"], _cause(model, details)


def _cause(model: type[BaseModel], details: ErrorDetails) -> str:
    location, kind = details["loc"], details["type"]
    key = next((part for part in reversed(location) if isinstance(part, str)), None)
    subject = "the content" if key is None else f"'{key}'"
    if kind == "extra_forbidden":
        owner = _model_at(model, location[:-1])
        if is_elcm_setting(owner, key):
            return f"{subject} is an ELCM setting that HFR does not provide; remove it"
        known = [field.alias or name for name, field in owner.model_fields.items()]
        return f"unknown key {subject}" + nearest(str(key), known)
    if kind == "missing":
        return f"{subject} is missing"
    if details["input"] is None:
        return f"{subject} has no value; a value that starts with # needs quotes"
    if kind == "value_error":
        return f"{subject}: {details['ctx']['error']}" if key else str(details["ctx"]["error"])
    return f"{subject} {_EXPECTED.get(kind) or details['msg'].removeprefix('Input ')}"


def _model_at(model: type[BaseModel], location: Location) -> type[BaseModel]:
    for part in location:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        if isinstance(part, str) and part in fields:
            model = next(_models_in(fields[part].annotation), model)
    return model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
