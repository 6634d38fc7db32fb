"""The doubt whether Redis has forgotten something."""

from msgspec.structs import replace

from hfr_celery.core.model.doubts import Doubt
from hfr_celery.store import keys
from hfr_celery.store.clock import Clock
from hfr_celery.store.codec import DAY, Client, decode_optional, encode


class Doubts:
    def __init__(self, redis: Client, clock: Clock) -> None:
        self._redis, self._clock = redis, clock

    def current(self) -> Doubt | None:
        return decode_optional(self._redis.get(keys.DOUBT), Doubt)

    def begin(self, *, is_damaged: bool = False) -> Doubt:
        """Or go on with the one that there is."""
        now = self._clock.now()

        def change(pipe: Client) -> Doubt:
            stored, ticked_at = pipe.mget(keys.DOUBT, keys.TICKED_AT)
            doubt = decode_optional(stored, Doubt) or Doubt(now, decode_optional(ticked_at, float))
            if is_damaged:
                doubt = replace(doubt, is_damaged=True, was_damaged=True)
            pipe.multi()
            if encode(doubt) != stored:
                pipe.set(keys.DOUBT, encode(doubt))
            return doubt

        begun: Doubt = self._redis.transaction(change, keys.DOUBT, value_from_callable=True)
        return begun

    def end(self, doubt: Doubt) -> None:
        """Unless there is a new reason for it."""

        def change(pipe: Client) -> None:
            if decode_optional(pipe.get(keys.DOUBT), Doubt) == doubt:
                pipe.multi()
                pipe.delete(keys.DOUBT)

        self._redis.transaction(change, keys.DOUBT)

    def last_loss(self) -> str | None:
        """What people are to know of a loss within the last day."""
        stored = self._redis.get(keys.LAST_LOSS)
        return stored.decode() if stored else None

    def lost_runs(self) -> list[int]:
        """Those of which the last day's repairs have found no record."""
        return sorted(map(int, self._redis.smembers(keys.LOST_RUNS)))

    def take_restored_plan(self, fingerprint: str) -> bool:
        """True once, for a plan that has been restored within the last day."""
        return bool(self._redis.srem(keys.RESTORED_PLANS, fingerprint))

    def note_loss(self, text: str, restored_plans: list[str], *, is_news: bool) -> None:
        """Several tasks may report one loss, and the repair that finds nothing left to do must not hide the first."""
        pipe = self._redis.pipeline().set(keys.LAST_LOSS, text, ex=DAY, nx=not is_news)
        if restored_plans:
            pipe.sadd(keys.RESTORED_PLANS, *restored_plans).expire(keys.RESTORED_PLANS, DAY)
        pipe.execute()
