"""Things for people to see: signs of life, problems, refused requests, and the latest forecast."""

from hfr_celery.core.outlook import Outlook
from hfr_celery.core.records import Record
from hfr_celery.core.suspects import Suspect
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, decode_hash, decode_optional, encode, text_hash

_REFUSALS_KEPT = 20


class Refusal(Record):
    at: float
    task: str
    task_id: str
    reason: str


class Notices:
    def __init__(self, redis: Client) -> None:
        self._redis = redis

    def pulse(self, role: str, now: float) -> None:
        self._redis.hset(keys.PULSES, role, now)

    def pulses(self) -> dict[str, float]:
        return decode_hash(self._redis.hgetall(keys.PULSES), float)

    def set_problem(self, topic: str, text: str | None) -> None:
        """None says that it is over."""
        if text is None:
            self._redis.hdel(keys.PROBLEMS, topic)
        else:
            self._redis.hset(keys.PROBLEMS, topic, text)

    def problems(self) -> dict[str, str]:
        return text_hash(self._redis.hgetall(keys.PROBLEMS))

    def add_refusal(self, refusal: Refusal) -> None:
        pipe = self._redis.pipeline().lpush(keys.REFUSALS, encode(refusal))
        pipe.ltrim(keys.REFUSALS, 0, _REFUSALS_KEPT - 1).execute()

    def refusals(self) -> list[Refusal]:
        return [decode(raw, Refusal) for raw in self._redis.lrange(keys.REFUSALS, 0, -1)]

    def set_outlook(self, outlook: Outlook) -> None:
        self._redis.set(keys.FORECAST, encode(outlook))

    def outlook(self) -> Outlook | None:
        return decode_optional(self._redis.get(keys.FORECAST), Outlook)

    def set_suspects(self, suspects: list[Suspect]) -> None:
        self._redis.set(keys.SUSPECTS, encode(suspects))

    def suspects(self) -> list[Suspect]:
        return decode_optional(self._redis.get(keys.SUSPECTS), list[Suspect]) or []

    def told(self) -> set[str]:
        return {event.decode() for event in self._redis.smembers(keys.NOTIFIED)}

    def set_told(self, event: str, told: bool) -> None:
        (self._redis.sadd if told else self._redis.srem)(keys.NOTIFIED, event)
