"""The lab as the watcher last saw it, and the machines' locks."""

from collections.abc import Iterable, Mapping, Sequence

from redis import RedisError

from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.core.model.machines import Machine, OwnFiles, Span, unwatched
from hfr_celery.core.model.stays import Stay
from hfr_celery.core.placement.leftovers import ENDED_JOB_MEMORY, EndedJob, is_left_by, sole_job_on
from hfr_celery.store import keys
from hfr_celery.store.clock import Clock, stream_id
from hfr_celery.store.codec import Client, decode, decode_optional, encode


class LabView:
    def __init__(self, redis: Client, clock: Clock) -> None:
        self._redis, self._clock = redis, clock
        self._cached: tuple[bytes | None, Lab] = (None, Lab())

    def layout(self) -> Lab:
        return self.layout_at(self._redis.get(keys.TESTBEDS_REVISION))

    def last_layout(self) -> Lab:
        """As this process last read it."""
        return self._cached[1]

    def layout_at(self, revision: bytes | None) -> Lab:
        """For a caller that has just read the layout's revision."""
        if revision != self._cached[0]:
            revision, raw = self._redis.mget(keys.TESTBEDS_REVISION, keys.TESTBEDS)
            self._cached = (revision, Lab(decode_optional(raw, list[Testbed]) or ()))
        return self._cached[1]

    def has_layout(self) -> bool:
        """Until the first watcher has read the topology files, the layout is empty without the lab being so."""
        return bool(self._redis.exists(keys.TESTBEDS_REVISION))

    def own_files(self) -> OwnFiles:
        if (installation := self._redis.get(keys.INSTALLATION)) is None:
            raise RedisError("it has just been emptied")
        return OwnFiles(installation.decode())

    def is_watched(self) -> bool:
        return bool(self._redis.exists(keys.WATCHER))

    def machines(self, names: Iterable[str]) -> dict[str, Machine]:
        """What the present watcher has not seen for itself is out of sight."""
        if not (names := list(names)):
            return {}
        pipe = self._redis.pipeline().get(keys.WATCHER).hmget(keys.MACHINES, names)
        now, (watcher, found) = self._clock.read_with(pipe)
        machines = {}
        for name, raw in zip(names, found, strict=True):
            machine = decode_optional(raw, Machine)
            is_current = machine and watcher and machine.watcher == watcher.decode()
            machines[name] = machine if machine and is_current else unwatched(machine, now)
        return machines

    def locks(self, machines: Iterable[str]) -> dict[str, str]:
        """The hfr_id that holds each locked one."""
        machines = list(machines)
        owners = self._redis.mget(map(keys.lock, machines)) if machines else []
        return {machine: owner.decode() for machine, owner in zip(machines, owners, strict=True) if owner}

    def clear_lock(self, machine: str, owner: str) -> None:
        def change(pipe: Client) -> None:
            if pipe.get(keys.lock(machine)) == owner.encode():
                pipe.multi()
                pipe.delete(keys.lock(machine)).hdel(keys.WANTED, machine).srem(keys.RELEASABLE, machine)

        self._redis.transaction(change, keys.lock(machine))

    def stays(self, github_ids: Sequence[int]) -> dict[int, list[Stay]]:
        found = self._redis.mget(map(keys.stays, github_ids)) if github_ids else []
        return {github_id: decode(raw, list[Stay]) for github_id, raw in zip(github_ids, found, strict=True) if raw}

    def ended_jobs_on(self, machines: Mapping[str, Machine]) -> dict[str, tuple[int, EndedJob]]:
        """The machines that an ended job of ours still holds, with that job's GitHub id."""
        jobs = {name: github_id for name, machine in machines.items() if (github_id := sole_job_on(machine))}
        found = self._redis.mget(map(keys.ended_job, jobs.values())) if jobs else []
        ended = {name: decode(raw, EndedJob) for name, raw in zip(jobs, found, strict=True) if raw}
        return {name: (jobs[name], job) for name, job in ended.items() if is_left_by(machines[name], job)}

    def set_ended_job(self, github_id: int, job: EndedJob) -> None:
        self._redis.set(keys.ended_job(github_id), encode(job), ex=ENDED_JOB_MEMORY)

    def spans(self, since: float) -> list[Span]:
        """The times that ended after `since` in which a machine was reserved or out of sight."""
        entries = self._redis.xrange(keys.SPANS, min=stream_id(self._redis, since))
        return [span for _, entry in entries if (span := decode(entry[b"span"], Span)).until >= since]

    def unwatched(self, since: float) -> list[tuple[float, float]]:
        """The times that ended after `since`, or still last, in which HFR was watching no machine."""
        pipe = self._redis.pipeline().exists(keys.WATCHER).get(keys.WATCHED_AT)
        pipe.xrange(keys.UNWATCHED, min=stream_id(self._redis, since))
        now, (is_watched, watched_at, entries) = self._clock.read_with(pipe)
        ended = [(float(entry[b"since"]), float(entry[b"until"])) for _, entry in entries]
        ended = [(start, end) for start, end in ended if end >= since]
        return ended if is_watched else [*ended, (float(watched_at or 0), now)]
