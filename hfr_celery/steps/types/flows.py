"""Steps that run other steps."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import ConfigDict, NonNegativeInt, model_validator

from hfr_celery.config.settings import LogLevel
from hfr_celery.config.steps import Step
from hfr_celery.steps.base import Problem, StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError
from hfr_celery.steps.expressions import evaluate
from hfr_celery.steps.parameters import Parameters, Template, Text
from hfr_celery.steps.patterns import Pattern
from hfr_celery.steps.running import run_step


class _Children:
    """Starts a flow's children, and gives the flow what they logged and their verdicts."""

    def __init__(self, flow: Context) -> None:
        self.flow, self.steps = flow, flow.step.children
        self._previous = flow.previous

    def prepare(self, step: Step, default_label: str, variables: Mapping[str, object]) -> Context:
        label = f"{self.flow.label}.{step.label or default_label}"
        return Context(self.flow.execution, step, label, {**self.flow.scope.variables, **variables}, self._previous)

    def collect(self, child: Context) -> None:
        if not child.skipped:
            self.flow.execution.published.update(child.published)
            self.flow.upgrade(child.verdict)
            self.flow.transcript.absorb(child.label.removeprefix(f"{self.flow.label}."), child.transcript)
            self._previous = child.transcript

    def run_one(self, step: Step, default_label: str, variables: Mapping[str, object]) -> bool:
        """Returns False if the child was skipped, because the run is cancelled."""
        child = self.prepare(step, default_label, variables)
        run_step(child)
        self.collect(child)
        return not child.skipped

    def run_all(self, prefix: str, variables: Mapping[str, object]) -> list[bool]:
        return [self.run_one(step, f"{prefix}Seq{number}", variables) for number, step in enumerate(self.steps, 1)]

    def run_pass(self, index: int) -> list[bool]:
        return self.run_all(f"It{index}", {"Iter0": index, "Iter1": index + 1})


class _Flow(StepType):
    def run(self, context: Context) -> None:
        if context.step.children:
            self.run_children(_Children(context))
        else:
            context.remark("this flow has no 'Children', and does nothing", LogLevel.WARNING)

    @abstractmethod
    def run_children(self, children: _Children) -> None: ...

    @classmethod
    def children_problems(cls, step: Step) -> Iterator[Problem]:
        return iter(())


class _Condition(Parameters):
    evaluate: Template | None = None
    key: Text | None = None
    pattern: Text | None = None
    negate: bool = False

    @model_validator(mode="before")
    @classmethod
    def _has_one_test(cls, config: Any) -> Any:
        if isinstance(config, dict) and (config.get("Evaluate") is None) == (config.get("Key") is None):
            raise ValueError("a condition needs exactly one of 'Evaluate' and 'Key'")
        return config

    def holds(self, context: Context) -> bool:
        return self._test(context) != self.negate

    def _test(self, context: Context) -> bool:
        if self.evaluate is not None:
            try:
                return evaluate(self.evaluate) is True
            except AbortError as error:
                context.remark(f"{error}; it counts as false", LogLevel.WARNING)
                return False
        assert self.key is not None
        published = context.scope.published
        if self.key not in published:
            context.warn_of_missing(self.key, is_expected=self.pattern is None or self.negate)
            return False
        return self.pattern is None or Pattern(self.pattern).match(str(published[self.key])) is not None


class Sequence(_Flow):
    """Runs its children in order."""

    def run_children(self, children: _Children) -> None:
        children.run_all("", {})


class Parallel(_Flow):
    """Runs all its children at once. What they publish themselves shows when the last has ended."""

    def run_children(self, children: _Children) -> None:
        branches = [
            children.prepare(step, f"Br{index + 1}", {"Branch": index}) for index, step in enumerate(children.steps)
        ]
        with ThreadPoolExecutor(len(branches)) as pool:
            list(pool.map(run_step, branches))
        for branch in branches:
            children.collect(branch)


class Repeat(_Flow):
    """Runs its children a number of times."""

    times: NonNegativeInt

    def run_children(self, children: _Children) -> None:
        for index in range(self.times):
            if not any(children.run_pass(index)):  # the run is cancelled, and no child has NoStop
                break


class While(_Flow, _Condition):
    """Runs its children for as long as a condition holds."""

    max_iterations: NonNegativeInt | None = None

    def run_children(self, children: _Children) -> None:
        flow = children.flow
        for index in itertools.count() if self.max_iterations is None else range(self.max_iterations):
            if flow.stop.is_set() or not flow.parameters(_Condition).holds(flow):
                break
            if not all(children.run_pass(index)):  # the skipped child may be the one that ends the loop
                break


class _Case(_Condition):
    model_config = ConfigDict(extra="forbid")


class Select(_Flow):
    """Runs the first child whose condition holds. A last child without a condition is the fallback."""

    conditions: list[_Case]

    def run_children(self, children: _Children) -> None:
        for index, step in enumerate(children.steps):
            if index == len(self.conditions) or self.conditions[index].holds(children.flow):
                children.run_one(step, f"Case{index}", {"Branch": index})
                break

    @classmethod
    def children_problems(cls, step: Step) -> Iterator[Problem]:
        conditions, count = step.config.get("Conditions"), len(step.children)
        if count and isinstance(conditions, list) and len(conditions) not in (count, count - 1):
            yield (
                ("Config", "Conditions"),
                f"{step.task}: {len(conditions)} conditions for {count} children; "
                "give one for each, or one fewer to make the last child the fallback",
            )
