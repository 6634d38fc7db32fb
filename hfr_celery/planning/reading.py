"""Reads a plan into a Batch, and finds every fault that needs no network."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from hfr_celery.config.document import Document, Location, read_document
from hfr_celery.config.environment import user_path
from hfr_celery.config.named_secrets import named_secrets, why_missing
from hfr_celery.config.plan import Experiment, Plan, Workflow, read_plan
from hfr_celery.config.settings import Settings
from hfr_celery.config.validation import nearest
from hfr_celery.config.workflow_file import ID_INPUTS
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.policy import NO_NODE
from hfr_celery.core.model.specs import Spec, StageName
from hfr_celery.core.templating.expansion import Placeholder, params_used, placeholders_in
from hfr_celery.core.templating.inputs import set_secrets_aside
from hfr_celery.errors import Fault, InputError
from hfr_celery.planning.batch import Batch, Planned, queue_order
from hfr_celery.planning.expanding import Expander
from hfr_celery.planning.gates import check_gates, gates_of
from hfr_celery.planning.placing import check_placing, wish_of
from hfr_celery.planning.programs import Programs, program_of, recipe_of
from hfr_celery.planning.results import sources_of
from hfr_celery.planning.specs import EntrySpecs
from hfr_celery.planning.summary import by_cause

MAX_RUNS = 100_000
MAX_TEXT = 200 * 2**20  # of all runs' inputs and names together


def read_batch(
    document: Document,
    settings: Settings,
    lab: Lab | None,
    params: Mapping[str, Any],
) -> Batch:
    """Without a `lab`, nodes and testbeds are not checked. Faults are left in the batch."""
    plan, faults = read_plan(document)
    batch = Batch(document, faults=list(faults))
    if (count := _count(plan)) > MAX_RUNS:
        raise InputError(*faults, Fault(document.source, None, f"makes more than the limit of {MAX_RUNS:,} runs"))
    if not (count or faults):
        batch.refuse((), "has no workflows and no experiments")
    check_gates(batch, plan)
    programs = Programs(batch, Path(settings.dir_testcases), plan.descriptor, params)
    text = 0
    for run in _planned(batch, plan, programs, settings):
        batch.runs.append(run)
        text += len(run.spec.name) + sum(map(len, run.spec.inputs.values()))
        if text > MAX_TEXT:
            raise InputError(document.fault(run.location, f"the runs' inputs pass the limit of {MAX_TEXT >> 20} MB"))
    if lab:
        _check_nodes(batch, set(lab.nodes), settings)
    check_placing(batch, lab, settings.slots or ())
    found = placeholders_in([document.data, *(program.steps for program in batch.programs.values())])
    _check_params(batch, found, params)
    _check_secrets(batch, found)
    batch.campaign, batch.params = plan.campaign, programs.shown_params
    programs.note_params()
    batch.runs = queue_order(batch.runs, plan.parameters.queuing)
    deadlines = [deadline.timestamp() for deadline in (plan.deadline, plan.parameters.deadline) if deadline]
    batch.deadline = min(deadlines, default=None)
    return batch


def plan_document(path: Path | str | None, settings: Settings) -> Document:
    if not (path := path or settings.run_config):
        raise InputError("name a plan, or set run_config in the settings file")
    return read_document(user_path(path))


def raise_faults(batch: Batch) -> None:
    """The error's message has each cause once, and its `faults` are all of them."""
    if batch.faults:
        error = InputError(*sorted(batch.faults, key=_place))
        error.args = InputError(*by_cause(error.faults)).args
        raise error


def _place(fault: Fault | str) -> tuple[str, int]:
    return (fault.source, fault.line or 0) if isinstance(fault, Fault) else ("", 0)


def _count(plan: Plan) -> int:
    entries = [entry for workflow in filter(None, plan.workflows.values()) for entry in filter(None, workflow.runs)]
    dispatched = sum(math.prod(map(len, entry.choices.values())) * entry.params.repeat for entry in entries)
    return dispatched + sum(experiment.params.repeat for experiment in filter(None, plan.experiments))


def _planned(batch: Batch, plan: Plan, programs: Programs, settings: Settings) -> Iterator[Planned]:
    for name, workflow in plan.workflows.items():
        if workflow:
            yield from _workflow_runs(batch, name, workflow, programs, settings)
    for index, experiment in enumerate(plan.experiments):
        if experiment:
            yield from _experiment_runs(batch, ("experiments", index), experiment, programs, settings)


def _workflow_runs(
    batch: Batch, name: str, workflow: Workflow, programs: Programs, settings: Settings
) -> Iterator[Planned]:
    variables = {"TapFolder": settings.tap.folder, "TapResults": settings.tap.results}
    shared = workflow.parameters
    if "/" in name or name.startswith("."):
        batch.refuse(("workflows", name), f"name the workflow by its file alone, not as '{name}'")
    if shared.testbed_input and shared.testbed_input in ("node", shared.id_input, *ID_INPUTS):
        cause = f"'{shared.testbed_input}' has another purpose; give the testbed an input of its own"
        batch.refuse(("workflows", name, "parameters", "testbed_input"), cause)
    before = programs.steps(shared.before, ("workflows", name, "parameters", "before"))
    after = programs.steps(shared.after, ("workflows", name, "parameters", "after"))
    expanders: dict[str, Expander] = {}
    for index, entry in enumerate(workflow.runs):
        if not entry:
            continue
        location = ("workflows", name, "runs", index)
        steps = {
            StageName.BEFORE: before + programs.steps(entry.before, (*location, "before")),
            StageName.AFTER: after + programs.steps(entry.after, (*location, "after")),
        }
        program = program_of(programs.descriptor(entry.descriptor, location), steps, shared.name or name)
        inputs, program.secret_inputs = set_secrets_aside(entry.inputs)
        entry = entry.model_copy(update={"inputs": inputs}) if program.secret_inputs else entry
        key = programs.register(program, inputs)
        if key not in expanders:
            expanders[key] = Expander(key, program, variables, shared.testbed_input or "")
        specs = EntrySpecs(batch, location, entry, expanders[key])
        specs.check(shared)
        named_at = location if entry.results else ("workflows", name, "parameters")
        results = sources_of(batch, named_at, entry.results or shared.results, program, settings)
        yield from (Planned(spec, entry.params.prio, location) for spec in specs.specs(name, shared, results))


def _experiment_runs(
    batch: Batch, location: Location, experiment: Experiment, programs: Programs, settings: Settings
) -> Iterator[Planned]:
    descriptor, params = programs.descriptor(experiment.descriptor, location), experiment.params
    program = program_of(descriptor, {StageName.EXPERIMENT: programs.experiment_steps(descriptor, location)})
    key, estimate = programs.register(program, {}), params.estimate and params.estimate * 60
    recipe, (gate, needs) = recipe_of(program), gates_of(batch, experiment)
    results = sources_of(batch, location, experiment.results, program, settings)
    for repeat in range(params.repeat):
        node = experiment.node or NO_NODE
        spec = Spec(
            node,
            experiment.name,
            program=key,
            stages=tuple(program.steps),
            results=results,
            repeat=repeat,
            estimate=estimate,
            wish=wish_of(experiment),
            timeout=params.timeout and params.timeout * 60,
        )
        spec.recipe, spec.gate, spec.needs = recipe, gate, needs
        yield Planned(spec, params.prio, location)


def _check_params(batch: Batch, found: Collection[Placeholder], given: Collection[str]) -> None:
    """A mistyped name would leave the plan's own value in force, for weeks."""
    used, named = params_used(found, given), {each.key for each in found if each.group == "Params"}
    for key in given:
        if key not in used:
            batch.warnings.append(f"nothing in the plan uses the parameter '{key}'" + nearest(key, named))


def _check_secrets(batch: Batch, found: Iterable[Placeholder]) -> None:
    """Only a warning, since the workers may have another environment."""
    needed = {each.key for each in found if each.group == "Secret" and each.default is None}
    for name in sorted(needed - named_secrets().keys()):
        batch.warnings.append(f"{why_missing(name)}, unless the workers have it")


def _check_nodes(batch: Batch, with_testbeds: set[str], settings: Settings) -> None:
    with_slots = set(settings.slots or ())
    known = with_testbeds | with_slots
    named = (run for run in batch.runs if ("node" in run.spec.inputs or run.spec.node) and "<<UN" not in run.spec.node)
    for node, location, is_input in dict.fromkeys((s.node, tuple(place), "node" in s.inputs) for s, _, place in named):
        where = (*location, "inputs", "node") if is_input else (*location, "node")
        if node not in known:
            cause = f"the node '{node}' has neither testbeds nor slots, so its runs would wait for ever"
            batch.refuse(where, cause + ("" if with_testbeds else _why_no_testbeds(settings)) + nearest(node, known))
        elif node in with_testbeds and node in with_slots:
            batch.refuse(where, f"the node '{node}' has both testbeds and slots; take it out of slots")


def _why_no_testbeds(settings: Settings) -> str:
    if settings.dir_testbeds is None:
        return ". The settings have no dir_testbeds"
    return f". The lab has no testbed at all: each needs a .yaml file in {settings.dir_testbeds} (dir_testbeds)"
