"""Finds a step type by its name, among HFR's own and those that other packages add."""

import functools
import pkgutil
from importlib.metadata import entry_points

from hfr_celery.config import elcm
from hfr_celery.config.validation import nearest
from hfr_celery.steps.base import StepType
from hfr_celery.steps.errors import AbortError

ENTRY_POINT_GROUP = "hfr_celery.steps"

_BY_MODULE = {
    "flows": ["Flow.Sequence", "Flow.Parallel", "Flow.Repeat", "Flow.While", "Flow.Select"],
    "basic": ["Run.Message", "Run.Dummy", "Run.Delay", "Run.Publish", "Run.Evaluate"],
    "matching": ["Run.PublishFromFile", "Run.PublishFromPreviousTaskLog", "Run.UpgradeVerdict"],
    "commands": ["Run.CliExecute", "Run.CliSsh"],
    "rest": ["Run.RestApi"],
    "archives": ["Run.CompressFiles"],
    "robot": ["Run.RobotFramework"],
    "tap": ["Run.TapExecute"],
}
BUILT_IN = {
    name: f"hfr_celery.steps.types.{module}:{name.partition('.')[2]}"
    for module, names in _BY_MODULE.items()
    for name in names
}


@functools.cache
def step_type(name: str) -> type[StepType]:
    target = BUILT_IN.get(name) or _added().get(name)
    if target is None and name in elcm.STEP_TYPES:
        raise AbortError(
            f"'{name}' is an ELCM type that HFR does not provide; "
            "use Run.CliExecute or Run.RestApi, or install a package that adds the type"
        )
    if target is None:
        raise AbortError(f"unknown step type '{name}'" + nearest(name, [*BUILT_IN, *_added()]))
    try:
        loaded = pkgutil.resolve_name(target)
    except Exception as error:  # another package's code can fail in any way
        raise AbortError(f"step type '{name}' cannot be loaded from {target}: {error}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, StepType)):
        raise AbortError(f"step type '{name}' cannot be used: {target} is not a subclass of StepType")
    return loaded


@functools.cache
def _added() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}
