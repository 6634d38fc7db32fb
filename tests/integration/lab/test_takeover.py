"""How one watcher makes way for the next: when it is cut off from Redis, and when it is stopped."""

import os
import shutil
from contextlib import closing

import pytest

from hfr_celery.service.commands import holding
from hfr_celery.store.connection import Store
from hfr_celery.testbeds.watcher import Watcher
from tests.relay import Relay
from tests.waiting import wait_until

FIRST, SECOND = "lf_2n_icx_testbed001", "lf_2n_icx_testbed002"


@pytest.mark.parametrize("lease_ends_early", [False, True])
def test_a_watcher_that_is_cut_off_stops_acting_before_the_next_begins(make_engine, redis_url, lease_ends_early):
    engine = make_engine([("2n-icx",)] * 2)
    first, second = engine.lab.machines
    with closing(Relay(redis_url)) as relay, closing(Store(relay.url)) as cut_off_store:
        watcher = Watcher(cut_off_store, engine.context.settings.dir_testbeds, lambda _: None)
        watcher.start()
        try:
            wait_until(lambda: engine.testbed(0).status == engine.testbed(1).status == "available")
            first.reserve("alice")
            wait_until(lambda: engine.testbed().holder == "alice")
            holding.hold(engine.context, FIRST, "the first watcher knows of this")
            holding.hold(engine.context, SECOND, "this shows that it knows")
            wait_until(lambda: second.reserved)
            holding.end_hold(engine.context, SECOND)
            wait_until(lambda: not second.reserved)

            relay.stall()
            if lease_ends_early:  # as when Redis's clock jumps ahead
                engine.store._redis.delete("hfr:watcher")
            holding.end_hold(engine.context, FIRST)
            holding.hold(engine.context, SECOND, "only the second watcher knows of this")
            engine.start()
            wait_until(lambda: second.reserved)
            first.release()
            engine.pass_ticks(8)

            assert (first.connections, second.connections) == (2, 2)
            assert [use.holder for use in first.uses] == ["alice"]
            assert [use.end is None for use in second.uses] == [False, True]
        finally:
            relay.resume()
            watcher.stop()


def test_a_watcher_that_is_stopped_leaves_no_reservation_half_removed(make_engine, tmp_path, monkeypatch):
    (rmdir := tmp_path / "rmdir").write_text(f'#!/bin/sh\ntouch "$0.begun"; sleep 0.2; {shutil.which("rmdir")} "$@"\n')
    rmdir.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    engine = make_engine().start()
    wait_until(lambda: engine.testbed().status == "available")
    holding.hold(engine.context, FIRST, "for a moment")
    wait_until(lambda: engine.lab.machines[0].reserved)
    holding.end_hold(engine.context, FIRST)
    wait_until(rmdir.with_suffix(".begun").exists)
    engine.stop()
    assert not engine.lab.machines[0].reserved
