"""Wrote format_1.json. It runs only in a checkout of commit 3db1793, whose code and test helpers it uses:

PYTHONPATH=. python .../write_format_1.py .../format_1.json
"""

import json
import sys
from pathlib import Path

import pytest
import redis

from hfr_celery.celery import app
from hfr_celery.service import operating, testbed_control
from hfr_celery.simulator import Fate, Timing, Workflow
from tests.engine import Engine
from tests.redis_server import redis_server
from tests.sites import NAME, entry, open_site, suites
from tests.waiting import wait_until

NODES = ["2n-busy", "2n-experiment", "2n-held", "2n-paused", "2n-blocked", "2n-waiting", "2n-unwatched"]
READERS = {
    "string": ("GET",),
    "hash": ("HGETALL",),
    "list": ("LRANGE", 0, -1),
    "set": ("SMEMBERS",),
    "zset": ("ZRANGE", 0, -1, "WITHSCORES"),
    "stream": ("XRANGE", "-", "+"),
}


def fate(inputs):
    if inputs["node"] == "2n-waiting":
        return Fate.NEVER_RESERVES | Fate.UNCANCELLABLE
    return {"#0": Fate.PASSES, "#1": Fate.FAILS}.get(inputs["suite_gen_params"], Fate.HELD)


def play(engine):
    context, lab = engine.context, engine.lab
    nap = {"Task": "Run.CliExecute", "Config": {"CWD": "@{TempFolder}", "Parameters": "sleep ${NAP:-0}"}}
    engine.site.testcase("case", nap)
    engine.start()
    wait_until(lambda: len(engine.store.orders.standing().host_keys) == len(NODES))
    testbed_control.hold(context, lab.machines[2].testbeds["2n-held"], "a new network card")
    operating.pause(context, ["2n-paused", "2n-unwatched"])
    after = [{"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "job @{RunId} has ended"}}]
    engine.submit(
        entry("2n-busy", suites(5), note="@[Params.password]", after=after),
        *(entry(node) for node in ("2n-held", "2n-paused", "2n-waiting", "2n-unwatched")),
        experiments=[{"name": "smoke", "node": "2n-experiment", "descriptor": {"TestCases": ["case"]}}],
        descriptor={"Parameters": {"password": "hunter2"}},
    )
    operating.pause(context, ["2n-blocked"])
    engine.submit(workflows={"other": {"runs": [entry("2n-blocked")], "parameters": {"name": NAME}}})
    lab.github.workflows["other.yml"].enabled = False
    engine.store.control.unblock("pause:2n-blocked")
    engine.alert("other@master cannot be dispatched")
    engine.reaches("running", 3)
    engine.reaches("running", 10)
    operating.set_paused(context, [5], paused=True)
    wait_until(lambda: (stop := engine.run(8).current.stop) and stop.accepted)

    unwatched = lab.machines[-1]
    unwatched.hang()
    unwatched.password += "-new"  # the watcher drops its connection, and has no new one yet
    lab.write_topologies(Path("topologies"))
    wait_until(lambda: not engine.store.watching.last_seen()[f"127.0.0.1:{unwatched.port}"].was_tried)
    engine.pass_ticks(5)

    app.send_task("hfr.review", queue="hfr.export")
    app.send_task("hfr.advance", kwargs={"lane": "reads"}, queue="hfr.control")
    app.send_task("hfr.cancel_run", kwargs={"run": "4"})


def dump(url):
    """Each key with its type, what its type's reading command answers, and the milliseconds that it has left."""
    client = redis.Redis.from_url(url, decode_responses=True, protocol=2)
    client.response_callbacks.clear()
    kinds = {key: client.type(key) for key in sorted(client.keys())}
    pipe = client.pipeline()
    for key, kind in kinds.items():
        pipe.execute_command(READERS[kind][0], key, *READERS[kind][1:]).pttl(key)
    replies = iter(pipe.execute())
    found = {key: {"type": kind, "value": next(replies), "ttl": next(replies)} for key, kind in kinds.items()}
    return {key: stored for key, stored in found.items() if stored["value"]}


def main():
    lab = {"timing": Timing(test=1), "fate": fate, "workflows": [Workflow(), Workflow("other.yml")]}
    settings = {"settle_time": 600, "max_waiting_time": 0.05}
    target = Path(sys.argv[1]).resolve()
    with redis_server() as url, open_site([[node] for node in NODES], lab, **settings) as site:
        patch = pytest.MonkeyPatch()
        patch.setenv("NAP", "600")
        engine = Engine(site, url, patch)
        play(engine)
        state = {
            "machines": [
                {"node": node, "port": m.port, "key": m.host_key.get_fingerprint(), "holder": m.holder}
                for node, m in zip(NODES, site.lab.machines, strict=True)
            ],
            "jobs": [{"id": job.id, "inputs": job.inputs, "conclusion": job.conclusion} for job in site.lab.jobs],
            "files": {str(file): file.read_text() for file in Path(".hfr").rglob("*") if file.is_file()},
            "redis": dump(url),
        }
        target.write_text(json.dumps(state, indent=1) + "\n")
        engine.close()


if __name__ == "__main__":
    main()
