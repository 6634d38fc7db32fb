"""The parts of a stage's log that every host can see. The whole log is a file in its worker's state folder."""

from collections.abc import Sequence

from hfr_celery.core.model.steps import FailedStep
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode_optional, encode

StepLog = tuple[list[str], list[FailedStep]]  # a stage's last lines, and its failed steps


class StepLogs:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def load(self, execution_id: str, stage: str) -> StepLog:
        return decode_step_log(*self._redis.hmget(keys.STEP_LOGS, fields_of(execution_id, stage)))

    def save(self, execution_id: str, stage: str, lines: Sequence[str], failures: Sequence[FailedStep]) -> None:
        of_lines, of_failures = fields_of(execution_id, stage)
        self._redis.hset(keys.STEP_LOGS, mapping={of_lines: encode(lines), of_failures: encode(failures)})


def fields_of(execution_id: str, stage: str) -> tuple[str, str]:
    return f"{execution_id} {stage}", f"{execution_id} {stage} failures"


def decode_step_log(lines: bytes | None, failures: bytes | None) -> StepLog:
    return decode_optional(lines, list[str]) or [], decode_optional(failures, list[FailedStep]) or []
