"""The requests that workers have taken from the queue and not yet answered."""

from typing import Any

from hfr_celery.core.model.records import Record
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode_hash, encode


class Request(Record):
    task: str
    arguments: dict[str, Any]
    taken_at: float


class Requests:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def take(self, task_id: str, request: Request) -> None:
        self._redis.hset(keys.UNANSWERED, task_id, encode(request))

    def answer(self, task_id: str) -> None:
        self._redis.hdel(keys.UNANSWERED, task_id)

    def any_unanswered(self) -> bool:
        return bool(self._redis.exists(keys.UNANSWERED))

    def unanswered(self) -> dict[str, Request]:
        return decode_hash(self._redis.hgetall(keys.UNANSWERED), Request)
