"""What HFR keeps to follow jobs from machine to machine, and to tell a bad machine."""

from operator import methodcaller

from msgspec.json import decode

from hfr_celery.store.codec import encode
from hfr_celery.store.migrations.draft import Draft
from hfr_celery.store.migrations.to_format_2.job_files import reservations_by_job

_STAY_MEMORY = 35 * 24 * 3600


def turn_sightings_into_stays(draft: Draft) -> None:
    """A sighting did not say when it began, so no stay made from one can look short."""
    now, reservations = draft.read(methodcaller("time"))[0], reservations_by_job(draft)
    for key in draft.read(lambda redis: list(redis.scan_iter("hfr:sighting:*", count=10_000))):
        if raw := draft.read(methodcaller("get", key)):
            sighting = decode(raw)
            stay = sighting | {"since": sighting.get("until") or now, "start_seen": False}
            for found in reservations.get(key.decode().rpartition(":")[2], ()):
                if found["machine"] == stay["machine"] and "until" not in stay:
                    stay |= {"since": found["since"], "files": found["files"]}
            draft.write("SET", key.replace(b"sighting", b"stays"), encode([stay]), "EX", _STAY_MEMORY)
        draft.delete(key.decode())


def index_runs_under_way(draft: Draft) -> None:
    """The scheduler used to load only the runs that had not reached a testbed."""
    for run in draft.runs():
        if run.get("state") in ("started", "running"):
            draft.delete(f"hfr:started:{run['spec']['node']}")
            draft.write("SADD", f"hfr:under_way:{run['spec']['node']}", run["number"])


def forget_suspects(draft: Draft) -> None:
    """They rested on honest failures, which no longer count against a machine. Each job's own results stay."""
    by_machine = draft.read(lambda redis: list(redis.scan_iter("hfr:results:machine:*", count=10_000)))
    draft.delete("hfr:suspects", *(key.decode() for key in by_machine))
