from hfr_celery.service.queries import timeline
from hfr_celery.service.queries.overview import overview
from hfr_celery.testbeds.watcher import Watcher
from tests.sites import entry
from tests.waiting import wait_until

TESTBED = "lf_2n_icx_testbed001"


def lane(api, **window):
    lanes = (api.read("/api/timeline", **window) or {}).get("lanes", [])
    return next((lane["stretches"] for lane in lanes if TESTBED in lane["testbeds"]), [])


def test_a_restart_leaves_nothing_unreachable(engine):
    store = engine.store
    for _ in range(2):
        watcher = Watcher(store, engine.context.settings.dir_testbeds, lambda machines: None)
        watcher.start()
        try:
            wait_until(lambda: {testbed.status for testbed in overview(store).testbeds} == {"available"})
        finally:
            watcher.stop()
        wait_until(lambda: not store.lab.is_watched())
    past = timeline.past(store, 0, store.control.now())
    assert {stretch.use for stretches in past.values() for stretch in stretches} == {"unwatched"}


def test_a_hold_without_an_end_is_drawn_ahead_although_no_run_is(engine, api):
    engine.start().testbed()
    api.change(f"/api/testbeds/{TESTBED}/hold", reason="cabling")
    [held] = wait_until(lambda: [stretch for stretch in lane(api, ahead=3600) if stretch.get("is_open_ended")])
    assert (held["use"], held["label"], round(held["end"] - held["start"])) == ("held", "cabling", 3600)


def test_a_persons_file_that_ends_in_a_runs_id_is_not_that_run(engine, api):
    engine.start(entry("2n-emr"))
    engine.lab.machines[0].reserve(f"ticket-{engine.reaches('running').current.github.id}")
    [stretch] = wait_until(lambda: [stretch for stretch in lane(api) if stretch["use"] != "unwatched"])
    assert (stretch["use"], stretch.get("run")) == ("others", None)
