"""What finished runs have taught, and the streaks of attempts without a result."""

from collections.abc import Iterable

from hfr_celery.core.blocking.streaks import Streaks, given_back
from hfr_celery.core.forecast.durations import Result, job_of
from hfr_celery.core.forecast.usual_time import Experience
from hfr_celery.core.model.specs import Spec
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, decode_optional, encode
from hfr_celery.store.transactions import Transaction


class Learning:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def results_of_jobs(self, jobs: Iterable[str]) -> dict[str, list[Result]]:
        jobs = list(jobs)
        return dict(zip(jobs, self._results(map(keys.job_results, jobs)), strict=True))

    def results_of_nodes(self, nodes: Iterable[str]) -> dict[str, list[Result]]:
        nodes = list(nodes)
        return dict(zip(nodes, self._results(map(keys.node_results, nodes)), strict=True))

    def experience(self, spec: Spec) -> Experience:
        of_job, of_node = self._results([keys.job_results(job_of(spec)), keys.node_results(spec.node)])
        return Experience(of_job, of_node)

    def doubtful(self, node: str, shorter_than: float) -> list[int]:
        return list(map(int, self._redis.zrangebyscore(keys.doubtful(node), "-inf", f"({shorter_than}")))

    def unassessed(self) -> list[int]:
        return sorted(map(int, self._redis.smembers(keys.UNASSESSED)))

    def is_assessment_due(self) -> bool:
        return bool(self._redis.exists(keys.UNASSESSED, keys.STREAKS))

    def given_back_machines(self) -> set[str]:
        return given_back(decode_optional(self._redis.get(keys.STREAKS), Streaks) or {})

    def streaks(self, transaction: Transaction) -> Streaks:
        """To be changed in place. They commit with the transaction, unless somebody else has changed them."""
        [raw] = transaction.guard([keys.STREAKS])
        streaks = decode_optional(raw, Streaks) or {}
        transaction.track(keys.STREAKS, lambda: encode(streaks) if streaks else None)
        return streaks

    def _results(self, lists: Iterable[str]) -> list[list[Result]]:
        pipe = self._redis.pipeline(transaction=False)
        for key in lists:
            pipe.lrange(key, 0, -1)
        return [[decode(raw, Result) for raw in found] for found in pipe.execute()]
