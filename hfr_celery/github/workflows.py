"""Finds the file behind a workflow's name in a plan."""

from dataclasses import dataclass

from hfr_celery.config.workflow_file import ID_INPUTS, WorkflowFile
from hfr_celery.core.model.runs import Route
from hfr_celery.errors import InputError
from hfr_celery.github.client import GitHub, WorkflowInfo
from hfr_celery.github.errors import RefusedError


@dataclass(frozen=True)
class Lookup:
    route: Route
    declared: WorkflowFile | None  # None where the file cannot be read
    faults: list[str]


def look_up(github: GitHub, workflow: str, ref: str, id_input: str) -> Lookup:
    """Raises a GitHubError if GitHub cannot tell at the moment."""
    files = [workflow] if workflow.endswith((".yml", ".yaml")) else [f"{workflow}.yml", f"{workflow}.yaml"]
    file, info = next(((file, info) for file in files if (info := _info(github, file))), (files[0], None))
    guessed = Route(file, id_input or ID_INPUTS[0], info.name if info else "")
    if info is None:
        return Lookup(guessed, None, [f"GitHub knows no workflow {' or '.join(files)}, or the token cannot see it"])
    faults = [] if info.state == "active" else [f"the workflow {file} is not active on GitHub: it is {info.state}"]
    try:
        content = github.file_content(info.path, ref)
    except RefusedError as error:
        unknown_ref = "no commit found" in error.message.lower()
        return Lookup(guessed, None, [*faults, f"GitHub knows no branch or tag '{ref}'"] if unknown_ref else faults)
    try:
        declared = WorkflowFile.parse(content, file)
    except InputError:
        return Lookup(guessed, None, faults)
    route = Route(file, declared.id_input(id_input), info.name)
    return Lookup(route, declared, [*faults, *declared.own_faults(id_input)])


def _info(github: GitHub, file: str) -> WorkflowInfo | None:
    try:
        return github.workflow(file)
    except RefusedError as error:
        if error.status != 404:
            raise
        return None
