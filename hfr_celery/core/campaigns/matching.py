"""Which of a campaign's runs stands for which run of a plan."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from hfr_celery.core.model.campaigns import Campaign, Wanted
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec

Pair = tuple[Run, Wanted]


class WorkKeys:
    """Keys by which runs are compared with a plan. They are bytes, which take far less time and memory than tuples."""

    def __init__(self, plan: Sequence[Wanted], campaign: Campaign) -> None:
        self._recipes = {wanted.spec.program_digest: wanted.spec.recipe for wanted in plan}
        past = campaign.past_constants
        self._values = {key: {value, *past.get(key, ())} for key, value in campaign.constants.items()}

    def exact(self, spec: Spec) -> Hashable:
        """Equal for runs that do the same work with the same values."""
        recipe = self._recipes.get(spec.program_digest, spec.recipe)
        return encode((recipe, spec.node, _pinned(spec), spec.work, spec.ref, spec.inputs), order="sorted")

    def loose(self, spec: Spec) -> Hashable:
        """Equal for runs that differ only in parameters, in their ref or in their steps."""
        if spec.is_experiment:
            return (spec.node, _pinned(spec), spec.name)
        inputs: dict[str, str | None] = {**spec.inputs, **spec.param_inputs}
        for key, values in self._values.items():
            if key in spec.param_inputs or spec.inputs.get(key) in values:
                inputs[key] = None
        return encode((spec.work, "" if "node" in inputs else spec.node, _pinned(spec), inputs), order="sorted")


def _pinned(spec: Spec) -> tuple[str, ...]:
    """A result from one testbed does not stand for a run that asks for another."""
    return tuple(sorted(spec.wish.only)) if spec.wish else ()


def is_as_wanted(run: Run, wanted: Wanted) -> bool:
    """A program's key changes with parameters that the run does not use, and at every reading if it has secrets."""
    spec = wanted.spec
    if run.spec.program and (run.spec.program_digest == spec.program_digest or not spec.late_inputs):
        spec = replace(spec, program=run.spec.program)
    return run.prio == wanted.prio and run.spec == spec


def gating(item: Run | Wanted) -> Hashable:
    return (item.spec.gate, item.spec.needs)


def pair(runs: Sequence[Run], plan: Sequence[Wanted]) -> tuple[list[Pair], list[Wanted]]:
    """Gives each of the runs the planned one that changes it least, and returns the planned ones that are left."""
    if not runs:
        return [], list(plan)
    if len(runs) == len(plan) == 1:
        return [(runs[0], plan[0])], []
    pairs: list[Pair] = []
    left, unpaired = dict(enumerate(plan)), list(runs)
    for likeness, only_queued in _ROUNDS:
        if not (unpaired and left):
            break
        places = defaultdict(list)
        for place, wanted in reversed(left.items()):
            places[likeness(wanted)].append(place)
        trying, unpaired = unpaired, []
        for run in trying:
            if (found := places.get(likeness(run))) and (run.state is State.QUEUED or not only_queued):
                pairs.append((run, left.pop(found.pop())))
            else:
                unpaired.append(run)
    return pairs, list(left.values())


def _terms(item: Run | Wanted) -> Hashable:
    return (item.prio, encode(replace(item.spec, program=""), order="sorted"))


# Queued runs choose first, since only they follow the plan in everything.
_ROUNDS: Sequence[tuple[Callable[[Any], Hashable], bool]] = (
    (_terms, True),
    (lambda item: (gating(item), item.spec.repeat), False),
    (gating, False),
    (lambda item: item.spec.repeat, False),
    (lambda item: None, False),
)
