"""Where a plan entry's tests come from. A slip here would make every run look as if it had left none."""

from collections.abc import Iterator
from typing import Any

from hfr_celery.config.document import Location
from hfr_celery.config.results import Results
from hfr_celery.config.settings import Settings
from hfr_celery.config.validation import nearest
from hfr_celery.core.model.collection import Sources
from hfr_celery.core.model.specs import Program, StageName
from hfr_celery.core.templating.expansion import Placeholder, placeholders
from hfr_celery.core.templating.inputs import planned_variables, run_variables, slice_variables
from hfr_celery.planning.batch import Batch

_OF_EVERY_ATTEMPT = ("ExecutionId", "TempFolder", "TapFolder", "TapResults", "Testbed", "TestbedHost")
_OF_A_WORKFLOW = ("RunId", "RunUrl", "LogUrl")


def sources_of(
    batch: Batch, location: Location, results: Results | None, program: Program, settings: Settings
) -> Sources | None:
    """`location` is that of the mapping with the key `results`."""
    steps = program.steps.get(StageName.EXPERIMENT) or program.steps.get(StageName.AFTER, [])
    if not results:
        return Sources() if _runs_robot(steps) else None
    where, is_experiment = (*location, "results"), StageName.EXPERIMENT in program.steps
    if results.artifact and is_experiment:
        batch.refuse(where, "an experiment has no artifacts; name what its steps write under `file`")
    if results.file and not steps:
        batch.refuse(where, "`file` names what an experiment or `after` steps write, and this run has no such steps")
    for key in ("artifact", "url", "file"):
        for placeholder in placeholders(getattr(results, key) or ""):
            for cause in _faults(placeholder, program, settings, is_file=key == "file"):
                batch.refuse((*where, key), cause)
    return results.sources()


def _runs_robot(steps: list[Any]) -> bool:
    return any(step["Task"] == "Run.RobotFramework" or _runs_robot(step.get("Children", [])) for step in steps)


def _faults(placeholder: Placeholder, program: Program, settings: Settings, *, is_file: bool) -> Iterator[str]:
    group, key, is_needed = placeholder.group, placeholder.key, placeholder.default is None
    known = [*planned_variables(program), *run_variables("", 0), *slice_variables({}), *_OF_EVERY_ATTEMPT]
    known += () if StageName.EXPERIMENT in program.steps else _OF_A_WORKFLOW
    if group is None and key not in known:
        yield f"@{{{key}}} is no variable of this run" + nearest(key, known)
    elif group is None and key == "LogUrl" and not settings.policy.log_url:
        yield "@{LogUrl} needs run_log_url in the settings"
    elif group not in (None, "Params", "Publish", "Secret"):
        yield f"there is no group '{group}': the groups are Params, Publish and Secret"
    elif group == "Params" and is_needed and key not in program.params:
        yield f"@[Params.{key}] has no value: give --param {key}=VALUE, or set it under descriptor.Parameters"
    elif group == "Publish" and is_needed and not is_file and StageName.BEFORE not in program.steps:
        yield f"@[Publish.{key}] has no value: only what `before` steps publish can be used here"
