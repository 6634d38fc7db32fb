"""The requests that workers have taken from the queue and not yet answered.

Celery removes a message as it takes it. So it is not given the queue that clients send to, but a second one, to which a
request moves in one step with its record.
"""

from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import DecodeError, Struct

from hfr_celery.core.model.records import Record
from hfr_celery.queues import Queue
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, decode_hash, encode

RECORDED_QUEUE = "hfr.requests"

_LISTS = [Queue.REQUESTS.value, *(f"{Queue.REQUESTS}\x06\x16{priority}" for priority in (3, 6, 9))]  # as kombu has them
_PASS_ON = """
if redis.call('LREM', KEYS[1], -1, ARGV[1]) == 0 then return end
redis.call('LPUSH', KEYS[2], ARGV[1])
if ARGV[2] then redis.call('HSET', KEYS[3], ARGV[2], ARGV[3]) end
"""


class Call(NamedTuple):
    id: str
    task: str
    arguments: dict[str, Any]
    due_at: float


class _Headers(Struct):
    id: str
    task: str
    eta: datetime | None = None


class _Envelope(Struct):
    headers: _Headers
    body: bytes


class Waiting(NamedTuple):
    source: str  # the list that it is in
    message: bytes

    def call(self) -> Call | None:
        """None unless it is one of Celery's messages in JSON, with keyword arguments only."""
        with suppress(DecodeError):
            envelope = decode(self.message, _Envelope)
            headers, (_, arguments, _) = envelope.headers, decode(envelope.body, tuple[tuple[()], dict[str, Any], Any])
            return Call(headers.id, headers.task, arguments, headers.eta.timestamp() if headers.eta else 0)
        return None


class Request(Record):
    task: str
    arguments: dict[str, Any]
    taken_at: float  # or when it is due, if that is later


class Requests:
    def __init__(self, redis: Client) -> None:
        self._redis = redis
        self._pass_on = redis.register_script(_PASS_ON)

    def next_waiting(self, timeout: float) -> Waiting | None:
        """It stays in the queue."""
        for source in _LISTS:
            if message := self._redis.lindex(source, -1):
                return Waiting(source, message)
        message = self._redis.blmove(_LISTS[0], _LISTS[0], timeout, "RIGHT", "RIGHT")
        return Waiting(_LISTS[0], message) if message else None

    def pass_on(self, waiting: Waiting, record: tuple[str, Request] | None) -> None:
        """Unless another worker has been quicker. `record` is its task id, and what is to be kept of it."""
        kept = (record[0], encode(record[1])) if record else ()
        self._pass_on([waiting.source, RECORDED_QUEUE, keys.UNANSWERED], [waiting.message, *kept])

    def any_waiting(self) -> bool:
        return bool(self._redis.exists(*_LISTS, RECORDED_QUEUE))

    def take(self, task_id: str, request: Request) -> None:
        self._redis.hset(keys.UNANSWERED, task_id, encode(request))

    def answer(self, task_id: str) -> None:
        self._redis.hdel(keys.UNANSWERED, task_id)

    def any_unanswered(self) -> bool:
        return bool(self._redis.exists(keys.UNANSWERED))

    def unanswered(self) -> dict[str, Request]:
        return decode_hash(self._redis.hgetall(keys.UNANSWERED), Request)
