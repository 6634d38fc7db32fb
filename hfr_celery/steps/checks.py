"""Finds what is wrong with a step before anything runs."""

import difflib
from collections.abc import Iterator

from pydantic import ValidationError

from hfr_celery.config.steps import Step
from hfr_celery.config.validation import nearest, problems
from hfr_celery.core.templating.expansion import placeholders
from hfr_celery.steps.base import Problem, StepType
from hfr_celery.steps.errors import AbortError
from hfr_celery.steps.registry import step_type

_TYPO_SIMILARITY = 0.8


def step_problems(step: Step, *, tolerant: bool = False) -> Iterator[Problem]:
    """Each fault in `step` and its children, with its place relative to `step`.

    ELCM ignores the parameters that it does not know, so its files have some. With `tolerant`, only those that look
    like typos are faults.
    """
    try:
        kind = step_type(step.task)
    except AbortError as error:
        yield ("Task",), str(error)
    else:
        yield from _unknown_parameters(kind, step, tolerant)
        yield from _bad_parameters(kind, step)
        yield from kind.children_problems(step)
    for index, child in enumerate(step.children):
        if child.order is not None:
            yield ("Children", index, "Order"), "'Order' is for top-level steps; children run in the order of the list"
        for location, cause in step_problems(child, tolerant=tolerant):
            yield ("Children", index, *location), cause


def _unknown_parameters(kind: type[StepType], step: Step, tolerant: bool) -> Iterator[Problem]:
    for key in kind.unknown_keys(step.config):
        known = kind.known_keys()
        if not tolerant or difflib.get_close_matches(key.lower(), map(str.lower, known), cutoff=_TYPO_SIMILARITY):
            yield ("Config", key), f"{step.task}: unknown parameter '{key}'" + nearest(key, known)


def _bad_parameters(kind: type[StepType], step: Step) -> Iterator[Problem]:
    try:
        kind.model_validate(step.config)
    except ValidationError as error:
        for details, (location, cause) in zip(error.errors(), problems(kind, error), strict=True):
            if not _known_only_at_start(details["input"]):
                yield ("Config", *location), f"{step.task}: {cause}"


def _known_only_at_start(value: object) -> bool:
    return isinstance(value, str) and any(placeholders(value))
