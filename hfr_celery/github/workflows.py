"""Finds the file behind a workflow's name in a plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from hfr_celery.config.plan import DEFAULT_REF
from hfr_celery.config.workflow_file import ID_INPUTS, WorkflowFile
from hfr_celery.core.model.specs import Route
from hfr_celery.errors import InputError
from hfr_celery.github.client import GitHub, WorkflowInfo
from hfr_celery.github.errors import RefusedError
from hfr_celery.github.refusals import is_unknown_ref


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
        guessed.ref, content = _content(github, info.path, ref)
    except RefusedError as error:
        return Lookup(guessed, None, [*faults, no_such_ref(ref)] if is_unknown_ref(error) else faults)
    try:
        declared = WorkflowFile.parse(content, file)
    except InputError as error:
        return Lookup(guessed, None, [*faults, f"the workflow does not parse, so GitHub cannot run it: {error}"])
    route = Route(file, declared.id_input(id_input), info.name, declared.time_limit, guessed.ref, declared.booleans)
    return Lookup(route, declared, [*faults, *declared.own_faults(id_input)])


def no_such_ref(ref: str) -> str:
    return f"GitHub knows no branch or tag '{ref}'"


def as_sent(route: Route, inputs: Mapping[str, str]) -> dict[str, str]:
    """GitHub takes a boolean only in lower case."""
    return {key: value.lower() if key in route.booleans else value for key, value in inputs.items()}


def _content(github: GitHub, path: str, ref: str) -> tuple[str, bytes]:
    """The branch that stands in for `ref`, if one does, and the file."""
    try:
        return "", github.file_content(path, ref)
    except RefusedError as error:
        if ref != DEFAULT_REF or not is_unknown_ref(error):
            raise
    branch = github.default_branch()
    return branch, github.file_content(path, branch)


def _info(github: GitHub, file: str) -> WorkflowInfo | None:
    try:
        return github.workflow(file)
    except RefusedError as error:
        if error.status != 404:
            raise
        return None
