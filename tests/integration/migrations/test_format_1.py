"""Every version must open, whole, the state of the first release, and finish its campaign."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis

from hfr_celery.core.forecast.durations import job_of
from hfr_celery.core.model.runs import Run
from hfr_celery.service.commands import holding, pausing
from hfr_celery.simulator import Timing, Workflow
from hfr_celery.store import keys, migrations
from hfr_celery.store.codec import decode, encode
from hfr_celery.store.connection import Store
from tests.engine import Engine
from tests.integration.migrations import released
from tests.waiting import wait_until


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def engine(make_site, redis_url, monkeypatch):
    lab = {"timing": Timing(test=0.3), "workflows": [Workflow(), Workflow("other.yml")]}
    site = make_site([[node] for node in released.NODES], lab, sleep_interval=0.15, settle_time=1)
    released.restore(site, redis_url)
    with closing(Engine(site, redis_url, monkeypatch)) as engine:
        yield engine


def names_in(record):
    """The path of every field in a piece of JSON."""
    parts = record.items() if isinstance(record, dict) else enumerate(record) if isinstance(record, list) else ()
    return {path for name, part in parts for path in [(name,), *((name, *rest) for rest in names_in(part))]}


def lasting_content(client):
    return {key: client.dump(key) for key in client.scan_iter() if client.ttl(key) == -1}


def test_the_released_state_opens_whole(engine, client):
    site = engine.site
    for number in range(1, 12):
        raw = client.get(keys.run(number))
        unknown = names_in(json.loads(raw)) - names_in(json.loads(encode(decode(raw, Run))))
        assert not unknown, "today's records would drop these fields; the migration must carry them over"
    runs = site.json("runs")
    assert [run["verdict"] for run in runs[:2]] == ["Pass", "Fail"]
    assert Counter(run["state"] for run in runs) == {"finished": 2, "running": 2, "started": 1, "queued": 6}
    assert [run["number"] for run in runs if run["paused"]] == [5]
    assert "max_waiting_time" in json.dumps(site.json("show", 8))
    status = json.dumps(site.json("status"))
    assert all(words in status for words in ("a new network card", "paused 2n-paused"))
    assert any("other@master" in block.reason for block in engine.store.control.conditions().blocks.values())
    learned = engine.store.learning.results_of_jobs({job_of(engine.run(number).spec) for number in (1, 2)})
    assert [round(result.seconds) for results in learned.values() for result in results] == [1, 1]


def test_the_released_campaign_is_finished_with_every_run_done_once(engine, client):
    client.delete("celery")  # the engine takes no requests from the queue
    lab = engine.lab
    lab.machines[4].change_host_key()
    engine.start().landed(3).finish("success")
    engine.alert("host key")
    for number in (3, 4, 8, 10):
        engine.reaches("finished", number)
    assert [engine.run(number).state for number in (5, 6, 7, 9, 11)] == ["queued"] * 5
    assert lab.machines[2].holder.startswith("hfr-hold")

    engine.site.hfr("testbed", "trust", lab.machines[4].testbeds["2n-blocked"], "--yes")
    holding.end_hold(engine.context, lab.machines[2].testbeds["2n-held"])
    pausing.resume(engine.context)
    runs = engine.finish()

    assert [run.verdict for run in runs[:9]] == ["Pass", "Fail", *["Pass"] * 7]
    assert [run.conclusion for run in runs] == ["success"] * 11
    done = Counter(job.node for job in lab.jobs if job.conclusion != "cancelled")
    assert done == dict.fromkeys(set(released.NODES) - {"2n-experiment"}, 1) | {"2n-busy": 5}
    assert {job.inputs["note"] for job in lab.jobs if job.node == "2n-busy"} == {"hunter2"}
    wait_until(lambda: not any(machine.reserved for machine in lab.machines))


def test_queued_hints_are_dropped_and_users_requests_stay(redis_url, client):
    released.load(redis_url)
    Store(redis_url).check_format()
    assert [client.llen(queue) for queue in ("hfr.control", "hfr.export", "celery")] == [0, 0, 1]


def test_an_interrupted_migration_has_changed_nothing(redis_url, client, monkeypatch):
    def interrupt(draft):
        raise KeyboardInterrupt

    released.load(redis_url)
    before = lasting_content(client)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setitem(migrations.MIGRATIONS, 2, [*migrations.MIGRATIONS[2], interrupt])
        Store(redis_url).check_format()
    assert lasting_content(client) == before
    Store(redis_url).check_format()
    assert int(client.get(keys.FORMAT)) == keys.FORMAT_VERSION


def test_of_several_workers_that_migrate_at_once_one_commits(redis_url, client, monkeypatch):
    all_have_begun = threading.Barrier(4, timeout=60)

    def count_up(draft):
        for run in draft.runs():
            run["prio"] += 1
        for _, hold in draft.hash_records("hfr:holds"):
            hold["reason"] += "!"
        draft.write("INCR", "migrations")
        all_have_begun.wait()

    released.load(redis_url)
    monkeypatch.setitem(migrations.MIGRATIONS, 2, [*migrations.MIGRATIONS[2], count_up])
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda _: Store(redis_url).check_format(), range(4)))
    store = Store(redis_url)
    assert {run.prio for run in store.runs.all()} == {6}
    assert [hold.reason for hold in store.orders.holds().values()] == ["a new network card!"]
    assert client.get("migrations") == b"1"


def test_every_format_has_its_migration():
    assert list(migrations.MIGRATIONS) == list(range(2, keys.FORMAT_VERSION + 1))
