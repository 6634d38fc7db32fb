"""Taking a whole campaign out of Redis, and putting it back."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace
from redis import WatchError

from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.runs import Run
from hfr_celery.store import keys
from hfr_celery.store.archive import Contents
from hfr_celery.store.campaigns import Campaigns, write_runs
from hfr_celery.store.clock import stream_id
from hfr_celery.store.codec import Client, decode, decode_optional, encode, in_chunks
from hfr_celery.store.runs import Runs
from hfr_celery.store.step_logs import fields_of
from hfr_celery.store.transactions import announce_bulk


class Keeping:
    def __init__(self, redis: Client, campaigns: Campaigns, runs: Runs) -> None:
        self._redis, self._campaigns, self._runs = redis, campaigns, runs

    def contents(self, campaign: Campaign) -> Contents:
        runs = list(self._runs.all([campaign]))
        programs = {key.decode(): raw for key, raw in self._redis.hgetall(keys.programs(campaign.name)).items()}
        logs = {
            field: raw
            for chunk in in_chunks(_log_fields_of(runs))
            for field, raw in zip(chunk, self._redis.hmget(keys.STEP_LOGS, chunk), strict=True)
            if raw
        }
        return Contents(campaign, runs, programs, logs)

    def load(self, contents: Contents, now: float) -> None:
        """Does nothing if Redis holds a campaign of that name."""
        campaign = replace(contents.campaign, loaded_at=now)

        def change(pipe: Client) -> None:
            if pipe.hexists(keys.CAMPAIGNS, campaign.name):
                return
            pipe.multi()
            pipe.hset(keys.CAMPAIGNS, campaign.name, encode(campaign))
            write_runs(pipe, contents.runs)
            for key, fields in (
                (keys.programs(campaign.name), contents.programs),
                (keys.STEP_LOGS, contents.step_logs),
            ):
                if fields:
                    pipe.hset(key, mapping=fields)

        self._redis.transaction(change, keys.CAMPAIGNS)

    def unload(self, campaign: Campaign, *, is_kept: bool) -> bool:
        """Whether it is gone. One that `is_kept` goes only if it is as it was when its copy was made."""
        name = campaign.name
        with self._redis.pipeline() as pipe, suppress(WatchError):
            pipe.watch(keys.CAMPAIGNS, keys.revision(name))
            has_copy = self._campaigns.kept_revision(campaign) == self._campaigns.revision(campaign)
            if decode_optional(pipe.hget(keys.CAMPAIGNS, name), Campaign) != campaign or (is_kept and not has_copy):
                return False
            runs = list(self._runs.all([campaign]))
            pipe.multi()
            self.remove(pipe, campaign, runs)
            if is_kept:
                pipe.sadd(keys.KEPT, name)
            pipe.execute()
            return True
        return False

    def remove(self, pipe: Client, campaign: Campaign, runs: Sequence[Run]) -> None:
        """What the runs of an unfinished campaign have in the queues and indexes is the caller's to remove."""
        self._remove_runs(pipe, runs)
        self._remove_own_keys(pipe, campaign)
        announce_bulk(pipe, len(runs))

    def _remove_runs(self, pipe: Client, runs: Sequence[Run]) -> None:
        machines = (decode(raw, Machine) for raw in self._redis.hvals(keys.MACHINES))
        on_machines = {machine.reservation.github_id for machine in machines if machine.reservation}
        jobs = {attempt.github.id for run in runs for attempt in run.all_attempts() if attempt.github} - on_machines
        for chunk in in_chunks(
            [*(keys.run(run.number) for run in runs), *map(keys.ended_job, jobs), *map(keys.stays, jobs)]
        ):
            pipe.unlink(*chunk)
        for chunk in in_chunks([run_id for run in runs for run_id in run.ids]):
            pipe.hdel(keys.NAMES, *chunk)
        for chunk in in_chunks(_log_fields_of(runs)):
            pipe.hdel(keys.STEP_LOGS, *chunk)
        for numbers in in_chunks([run.number for run in runs if run.strays]):
            pipe.srem(keys.TO_SEARCH, *numbers)

    def _remove_own_keys(self, pipe: Client, campaign: Campaign) -> None:
        name = campaign.name
        pipe.unlink(*keys.of_campaign(name)).hdel(keys.CAMPAIGNS, name).hdel(keys.FORECASTS, name)
        if queues := [keys.queue(queue) for queue in self._runs.queues() if queue.campaign == name]:
            pipe.srem(keys.QUEUES, *queues)
        for key in (keys.GATES, keys.LAST_STARTS):
            if fields := [field for field in self._redis.hkeys(key) if field.startswith(f"{name} ".encode())]:
                pipe.hdel(key, *fields)
        if others := [live.loaded_at or live.started_at for live in self._campaigns.live() if live.name != name]:
            for stream in (keys.SPANS, keys.UNWATCHED):
                pipe.xtrim(stream, minid=stream_id(self._redis, min(others)), approximate=False)


def _log_fields_of(runs: Sequence[Run]) -> list[str]:
    stages = ((attempt.hfr_id, stage) for run in runs for attempt in run.attempts for stage in attempt.stages)
    return [field for stage in stages for field in fields_of(*stage)]
