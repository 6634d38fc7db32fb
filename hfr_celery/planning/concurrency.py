"""Finds the concurrency groups in which a plan's runs would cancel each other."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from hfr_celery.config.workflow_file import WorkflowFile
from hfr_celery.config.workflow_jobs import ConcurrencyGroup
from hfr_celery.core.model.specs import Spec
from hfr_celery.planning.batch import Batch

_PER_RUN = ("github.run_id", "github.run_number", "needs.")  # an earlier job's output may be anything


def check_concurrency(batch: Batch, files: Mapping[str, WorkflowFile]) -> None:
    """`files` are by route key. A group's name counts across all the workflows of a repository."""
    if not any(file.groups for file in files.values()):
        return
    members: dict[str, set[int]] = defaultdict(set)
    declarations: dict[str, dict[tuple[str, str, ConcurrencyGroup], None]] = defaultdict(dict)
    for index, spec in enumerate(run.spec for run in batch.runs):
        if not (file := files.get(spec.route_key)):
            continue
        for group in file.groups:
            if name := group.name(partial(_value_of, file, spec)):
                members[name].add(index)
                declarations[name][spec.workflow, file.name, group] = None
    shared = {found: None for name, runs in members.items() if len(runs) > 1 for found in declarations[name]}
    for workflow, file_name, group in shared:
        owner = f"the job '{group.job}' of {file_name}" if group.job else file_name
        finding = f"runs of this plan share the concurrency group '{group.written}' of {owner}"
        place = ("workflows", workflow)
        if group.queues_all:
            batch.warnings.append(batch.document.fault(place, f"{finding}, so they wait for each other on GitHub"))
        elif group.is_conditional:
            batch.warnings.append(batch.document.fault(place, f"{finding}; if that job runs, they cancel each other"))
        else:
            advice = "Remove it, or end its name with -${{ github.run_id }}"
            batch.refuse(place, f"{finding}, so they would cancel each other. {advice}")


def _value_of(file: WorkflowFile, spec: Spec, variable: str) -> str | None:
    """None where it differs from run to run, or may."""
    context, _, key = variable.rpartition(".")
    if context in ("inputs", "github.event.inputs"):
        if key in (name.lower() for name in (*file.filled_by_hfr(spec), *spec.late_inputs)):
            return None
        return {name.lower(): value for name, value in (file.defaults | spec.inputs).items()}.get(key, "")
    if variable.startswith(_PER_RUN):
        return None
    if variable.startswith("github.workflow"):
        return file.name
    return spec.ref if variable.startswith(("github.ref", "github.sha")) else variable
