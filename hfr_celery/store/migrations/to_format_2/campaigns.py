"""Format 1 had one campaign, which had no name."""

import json
from collections import Counter
from datetime import UTC, datetime

from hfr_celery.store.migrations.draft import Draft


def name_the_campaign(draft: Draft) -> None:
    """What was global moves under that name."""
    exported, stored = draft.read(lambda redis: redis.mget("hfr:exported", "hfr:campaign"))
    draft.delete("hfr:campaign", "hfr:forecast", "hfr:exported", "hfr:queues")
    if exported:
        draft.write("HSET", "hfr:exported", exported, 0)
    if not stored:
        return
    campaign = json.loads(stored)
    name = f"campaign-{datetime.fromtimestamp(campaign['started_at'], UTC).astimezone():%Y-%m-%d}"
    draft.hash("hfr:campaigns")[name] = json.dumps(campaign | {"name": name}).encode()
    draft.write("SET", f"hfr:campaign:{name}:revision", 0)
    _recount(draft, name)
    for part in ("runs", "programs"):
        _rename(draft, f"hfr:{part}", f"hfr:campaign:{name}:{part}")
    for queue in draft.read(lambda redis: redis.smembers("hfr:queues")):
        length, rest = queue.decode().removeprefix("hfr:queue:").split(":", 1)
        node, workflow_ref = rest[: int(length)], rest[int(length) + 1 :]
        wish = None if workflow_ref else ((), (), ())  # an experiment's, which asks for nothing
        renamed = f"hfr:queue:{json.dumps([name, node, workflow_ref, [], wish])}"
        _rename(draft, queue.decode(), renamed)
        draft.write("SADD", "hfr:queues", renamed)
    for told in draft.read(lambda redis: redis.smembers("hfr:notified")):
        if told.endswith((b" finished", b" deadline")):
            draft.write("SADD", "hfr:notified", f"{told.decode()} {name}")


def _recount(draft: Draft, name: str) -> None:
    """The campaign's counts gain its active runs, and the scheduler gets counts of its own."""
    counts = dict(draft.hash("hfr:counts"))
    draft.delete("hfr:counts")
    active_runs = {int(number) for number in draft.read(lambda redis: redis.smembers("hfr:active"))}
    active: Counter[str] = Counter()
    for run in draft.runs():
        run["campaign"] = name
        active[f"active {run['spec']['node']}"] += run["number"] in active_runs
    draft.hash(f"hfr:campaign:{name}:counts").update(counts | {field: b"%d" % count for field, count in active.items()})
    unfinished = ("queued ", "started ", "running ")
    draft.hash("hfr:workload").update({field: count for field, count in counts.items() if field.startswith(unfinished)})


def _rename(draft: Draft, old: str, new: str) -> None:
    if draft.read(lambda redis: redis.exists(old)):
        draft.write("RENAME", old, new)
