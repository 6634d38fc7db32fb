"""Test cases, found by name or given as files, checked and merged into one list of steps."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from hfr_celery.config.descriptor import Descriptor
from hfr_celery.config.document import read_document
from hfr_celery.config.steps import Step
from hfr_celery.config.testcases import Definition, definitions_in
from hfr_celery.config.validation import nearest
from hfr_celery.errors import MAX_FAULTS, Fault, InputError
from hfr_celery.steps.checks import step_problems

__all__ = ["Library", "step_problems", "steps_in"]


class Library:
    """The test cases and UEs in a folder and below it. A faulty file matters only if it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._unreadable: list[Fault | str] = []
        self._merged: dict[tuple[str, ...], list[Step]] = {}  # a plan names the same test cases for many runs

    def steps_of(self, names: Sequence[str]) -> list[Step]:
        key = tuple(names)
        if key not in self._merged:
            if faults := [fault for name in names for fault in self._name_faults(name)]:
                raise InputError(*faults)
            self._merged[key] = _merged_steps(self._definitions[name][0] for name in names)
        return list(self._merged[key])

    def steps_for(self, descriptor: Descriptor) -> list[Step]:
        if descriptor.automated:
            return self.steps_of([*descriptor.ues, *descriptor.test_cases])
        seconds = round((descriptor.reservation_time or 0) * 60)
        return [Step.model_validate({"Task": "Run.Delay", "Label": "Reservation", "Config": {"Time": seconds}})]

    @functools.cached_property
    def _definitions(self) -> dict[str, list[Definition]]:
        definitions, self._unreadable = _read(filter(self._is_test_case, sorted(self.folder.rglob("*"))))
        by_name = defaultdict(list)
        for definition in definitions:
            by_name[definition.name].append(definition)
        return dict(by_name)

    def _is_test_case(self, path: Path) -> bool:
        hidden = any(part.startswith(".") for part in path.relative_to(self.folder).parts)
        return path.suffix.lower() in (".yml", ".yaml") and not hidden

    def _name_faults(self, name: str) -> Iterator[Fault | str]:
        found = self._definitions.get(name, [])
        if not self.folder.is_dir():
            yield f"unknown test case '{name}': there is no folder {self.folder} (the setting dir_testcases)"
        elif not found:
            yield f"unknown test case '{name}' in {self.folder}" + nearest(name, self._definitions)
            yield from self._unreadable  # the test case may be in a file that cannot be read
        for repeated in found[1:]:
            yield repeated.fault((), f"'{name}' is also defined in {found[0].document.source}")


def steps_in(files: Iterable[Path]) -> list[Step]:
    """The steps of all that `files` define, checked and merged."""
    return _merged_steps(*_read(files))


def _read(files: Iterable[Path]) -> tuple[list[Definition], list[Fault | str]]:
    definitions: list[Definition] = []
    faults: list[Fault | str] = []
    for file in files:
        try:
            definitions += definitions_in(read_document(file))
        except InputError as error:
            faults += error.faults
    return definitions, faults


def _merged_steps(definitions: Iterable[Definition], earlier: Iterable[Fault | str] = ()) -> list[Step]:
    """The top-level steps of all `definitions` by `Order`, or an InputError with all faults, `earlier` first."""
    merged: list[Step] = []
    faults = list(earlier)
    for definition in definitions:
        try:
            steps = definition.steps()
        except InputError as error:
            faults += error.faults
        else:
            found = islice(_step_faults(definition, steps), MAX_FAULTS + 1)
            faults += sorted(found, key=lambda fault: fault.line or 0)
            merged += steps
    if faults:
        raise InputError(*faults)
    return sorted(merged, key=lambda step: step.order or 0)


def _step_faults(definition: Definition, steps: Sequence[Step]) -> Iterator[Fault]:
    for index, step in enumerate(steps):
        if step.order is None:
            yield definition.fault((index,), "'Order' is missing; every top-level step needs one")
        for location, cause in step_problems(step, tolerant=True):
            yield definition.fault((index, *location), cause)
