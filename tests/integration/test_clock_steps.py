"""HFR on a Redis whose clock is set."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hfr_celery.core.model.policy import Policy
from hfr_celery.github.transport import server_time
from hfr_celery.service.commands import holding
from hfr_celery.service.control import clock_check
from hfr_celery.simulator import Fate
from hfr_celery.store import keys
from hfr_celery.store.connection import Store
from hfr_celery.store.watching import Renewal
from tests.engine import Engine
from tests.redis_faults import HOUR, RedisWithClock
from tests.sites import entry
from tests.waiting import wait_until


@pytest.fixture
def server():
    with closing(RedisWithClock()) as server:
        yield server


def witnesses(server):
    return server.client.keys(keys.clock_witness("*"))


@pytest.mark.parametrize("step", [-HOUR, 11 * HOUR])
def test_workers_agree_on_a_time_that_has_not_jumped(server, step):
    stores = [Store(server.url) for _ in range(4)]
    before = max(store.control.now() for store in stores)
    server.step_clock(step)
    with ThreadPoolExecutor(8) as threads:
        times = list(threads.map(lambda store: store.control.conditions().now, stores * 2))
    assert all(-1 < now - before < 600 for now in [*times, Store(server.url).control.now()])
    assert stores[0].clock.offset() == pytest.approx(-step, abs=60)


def test_nothing_waits_for_the_hour_by_which_the_clock_was_set_back_while_hfr_was_stopped(server):
    old = Store(server.url)
    old.control.begin_tick(Policy())
    old.control.take_write_slot(60)
    assert old.control.once_per("tick", 1)
    old.watching.keep_lease("old")
    server.step_clock(-HOUR)

    new = Store(server.url)
    conditions = new.control.conditions()

    assert conditions.now >= conditions.ticked_at
    assert new.control.take_write_slot(1) == 0
    assert [key for key in server.client.scan_iter() if server.client.ttl(key) > 10] == witnesses(server)
    wait_until(lambda: new.control.once_per("tick", 1))
    server.step_clock(HOUR)
    assert new.watching.keep_lease("new")[0] is Renewal.TAKEN


def test_the_watchers_wait_ends_although_the_clock_is_set_back_during_it(server):
    store = Store(server.url)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(store.orders.wait, 0.5)
        wait_until(lambda: server.client.info("clients")["blocked_clients"] or waiting.done())
        server.step_clock(-HOUR)
        waiting.result(25)


def test_a_lease_that_ran_out_between_a_step_back_and_its_notice_ends(server):
    store = Store(server.url)
    store.control.now()
    server.step_clock(-HOUR)
    server.client.set(keys.mutex("export"), 1, ex=HOUR - 30)
    store.control.now()
    wait_until(lambda: not store.control.is_busy("export"))


@pytest.mark.parametrize("witness", ["the host", "GitHub"])
def test_a_step_forward_while_hfr_was_stopped_uses_up_no_hold_and_no_timeout(server, make_site, monkeypatch, witness):
    site = make_site([("2n-icx",), ("3n-icx",)], {"fate": Fate.HELD}, sleep_interval=0.15)
    held = site.lab.machines[1]
    with closing(Engine(site, server.url, monkeypatch)) as engine:
        job = engine.start(entry() | {"params": {"timeout": 60}}).landed()
        holding.hold(engine.context, held.testbeds["3n-icx"], "repairs", HOUR)
        wait_until(lambda: held.reserved and (made := engine.run().attempts[0].github) and made.created_at)
        engine.reaches("running")
    server.step_clock(11 * HOUR)
    if witness == "GitHub":
        server.client.delete(*witnesses(server))  # as if the host had been restarted

    with closing(Engine(site, server.url, monkeypatch)) as engine:
        if witness == "GitHub":
            clock_check.check_after_stop(engine.context)
        engine.start().pass_ticks(3)
        assert (engine.run().attempts[0].stop, job.cancel_requests) == (None, [])
        assert [hold.reason for hold in engine.store.orders.holds().values()] == ["repairs"]
        assert engine.store.clock.offset() == pytest.approx(-11 * HOUR, abs=60)


def test_a_stop_that_github_confirms_counts_in_full(server, make_site, monkeypatch):
    site = make_site(lab={"fate": Fate.HELD}, sleep_interval=0.15)
    with closing(Engine(site, server.url, monkeypatch)) as engine:
        engine.start(entry()).landed()
        wait_until(lambda: (made := engine.run().attempts[0].github) and made.created_at)
    server.step_clock(11 * HOUR)
    server.client.delete(*witnesses(server))
    monkeypatch.setattr("hfr_celery.github.client.server_time", lambda reply: server_time(reply) + 11 * HOUR)

    with closing(Engine(site, server.url, monkeypatch)) as engine:
        clock_check.check_after_stop(engine.context)
        assert engine.store.clock.offset() == 0
