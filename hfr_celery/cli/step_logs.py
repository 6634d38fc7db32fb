"""Prints the logs of steps."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from hfr_celery.cli.output import say
from hfr_celery.config.environment import Environment
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.errors import InputError
from hfr_celery.service.queries.step_logs import whole_log

if TYPE_CHECKING:
    from hfr_celery.service.queries.details import RunDetails

_CHARACTERS_AT_ONCE = 2**20


def print_whole_logs(environment: Environment, details: "RunDetails") -> None:
    stages = [(attempt.hfr_id, stage.name) for attempt in details.attempts for stage in attempt.stages if stage.log]
    if not stages:
        raise InputError(f"run {details.run.number} has no log of steps")
    for hfr_id, stage in stages:
        with whole_log(environment, hfr_id, stage).open(encoding="utf-8", errors="replace") as file:
            say(f"== attempt {hfr_id}, {stage} steps")
            while lines := file.readlines(_CHARACTERS_AT_ONCE):
                say("".join(lines).removesuffix("\n").expandtabs())


def log_lines(last_lines: Sequence[str], failures: Sequence[FailedStep]) -> Iterator[str]:
    yield from (f"| {line}" for line in last_lines)
    for failure in failures:
        yield f"Step {failure.label} ({failure.task}) ended with {failure.verdict}:"
        yield from (f"| {line}" for line in failure.log)
