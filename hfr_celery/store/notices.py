"""Things for people to see: signs of life, problems, refused requests, and the latest forecast."""

from collections.abc import Mapping

from hfr_celery.core.blocking.stalls import Stall
from hfr_celery.core.forecast.summary import CampaignForecast
from hfr_celery.core.model.records import Record
from hfr_celery.store import keys
from hfr_celery.store.codec import Client, decode, decode_hash, decode_optional, encode, text_hash

_REFUSALS_KEPT = 20


class RefusedRequest(Record):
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

    def stalls(self) -> dict[str, Stall]:
        return decode_optional(self._redis.get(keys.STALLS), dict[str, Stall]) or {}

    def set_stalls(self, stalls: dict[str, Stall]) -> None:
        self._redis.set(keys.STALLS, encode(stalls))

    def set_problem(self, topic: str, text: str | None) -> None:
        """None says that it is over."""
        if text is None:
            self._redis.hdel(keys.PROBLEMS, topic)
        else:
            self._redis.hset(keys.PROBLEMS, topic, text)

    def problems(self) -> dict[str, str]:
        return text_hash(self._redis.hgetall(keys.PROBLEMS))

    def add_refusal(self, refusal: RefusedRequest) -> None:
        pipe = self._redis.pipeline().lpush(keys.REFUSALS, encode(refusal))
        pipe.ltrim(keys.REFUSALS, 0, _REFUSALS_KEPT - 1).execute()

    def refusals(self) -> list[RefusedRequest]:
        return [decode(raw, RefusedRequest) for raw in self._redis.lrange(keys.REFUSALS, 0, -1)]

    def set_forecasts(self, forecasts: Mapping[str, CampaignForecast]) -> None:
        """By campaign, and under ALL for them together."""
        fields = {name: encode(forecast) for name, forecast in forecasts.items()}
        self._redis.pipeline().delete(keys.FORECASTS).hset(keys.FORECASTS, mapping=fields).execute()

    def forecasts(self) -> dict[str, CampaignForecast]:
        return decode_hash(self._redis.hgetall(keys.FORECASTS), CampaignForecast)

    def told(self) -> set[str]:
        return {event.decode() for event in self._redis.smembers(keys.NOTIFIED)}

    def set_told(self, event: str, told: bool) -> None:
        (self._redis.sadd if told else self._redis.srem)(keys.NOTIFIED, event)
