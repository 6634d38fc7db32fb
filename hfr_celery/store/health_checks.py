"""The result and the log of each machine's latest health check. They outlast campaigns."""

from collections.abc import Sequence

from hfr_celery.core.model.health_checks import CheckResult
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode_hash, decode_optional, encode


class CheckLog(Record):
    id: str  # of the check's execution
    lines: Sequence[str]  # the last ones
    failures: Sequence[FailedStep]


class HealthChecks:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def results(self) -> dict[str, CheckResult]:
        return decode_hash(self._redis.hgetall(keys.CHECK_RESULTS), CheckResult)

    def set_result(self, machine: str, result: CheckResult) -> None:
        self._redis.hset(keys.CHECK_RESULTS, machine, encode(result))

    def let_in(self, machine: str) -> None:
        """The operator overrules a failed check."""
        if (result := self.results().get(machine)) and result.keeps_out:
            result.keeps_out = False
            self.set_result(machine, result)

    def log(self, machine: str) -> CheckLog | None:
        return decode_optional(self._redis.hget(keys.CHECK_LOGS, machine), CheckLog)

    def set_log(self, machine: str, log: CheckLog) -> None:
        self._redis.hset(keys.CHECK_LOGS, machine, encode(log))
