"""The base class of step types, for HFR's own and those of other packages."""

import functools
from abc import abstractmethod
from collections.abc import Iterator, Mapping

from hfr_celery.config.document import Location
from hfr_celery.config.steps import Step
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError, SoftError
from hfr_celery.steps.parameters import CommonParameters

__all__ = ["POLL_SECONDS", "AbortError", "Problem", "SoftError", "StepType"]

Problem = tuple[Location, str]  # a place within a step, and what is wrong there

POLL_SECONDS = 0.05  # how soon a waiting step notices that it should stop


class StepType(CommonParameters):
    """A kind of step. Its fields are its parameters, which arrive expanded and converted to their types."""

    @abstractmethod
    def run(self, context: Context) -> None: ...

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
