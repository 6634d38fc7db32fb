"""The state that commit 3db1793 left in mid-campaign, put back into a Redis and a simulated lab."""

import json
import re
from pathlib import Path

import redis

from hfr_celery.simulator import Fate

TEXT = Path(__file__).with_name("format_1.json").read_text()
STATE = json.loads(TEXT)
NODES = [machine["node"] for machine in STATE["machines"]]


def load(url, stored=STATE["redis"]):
    with redis.Redis.from_url(url, protocol=2) as client, client.pipeline() as pipe:
        for key, entry in stored.items():
            for command, *arguments in _commands(entry["type"], entry["value"]):
                pipe.execute_command(command, key, *arguments)
            if entry["ttl"] > 0:
                pipe.pexpire(key, entry["ttl"])
        pipe.execute()


def _commands(kind, value):
    if kind == "stream":
        return [("XADD", entry_id, *fields) for entry_id, fields in value]
    if kind == "string":
        return [("SET", value)]
    if kind == "zset":
        return [("ZADD", *reversed(value))]
    return [({"hash": "HSET", "list": "RPUSH", "set": "SADD"}[kind], *value)]


def restore(site, url):
    """The machines of this lab have other ports and host keys, which take the places of those that were stored."""
    lab, renamed = site.lab, {}
    for stored, machine in zip(STATE["machines"], lab.machines, strict=True):
        renamed |= {f":{stored['port']}": f":{machine.port}", stored["key"]: machine.host_key.get_fingerprint()}
        if (stored["holder"] or "").startswith("hfr-"):
            machine.reserve(stored["holder"])
    state = json.loads(re.sub(rf"({'|'.join(map(re.escape, renamed))})(?![\d.])", lambda old: renamed[old[0]], TEXT))
    del state["redis"]["hfr:watcher"]  # its lease has run out
    load(url, state["redis"])
    for name, text in state["files"].items():
        (site.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (site.folder / name).write_text(text)
    for stored in state["jobs"]:
        on_machine = stored["inputs"]["node"] == "2n-busy" and not stored["conclusion"]
        lab.jobs.script(Fate.HELD if on_machine else Fate.NEVER_RESERVES | Fate.IGNORES_CANCEL)
        job = lab.jobs.dispatch(lab.github.workflows["perf.yml"], "master", stored["inputs"])
        assert job.id == stored["id"]
        if stored["conclusion"]:
            job.kill(stored["conclusion"])
