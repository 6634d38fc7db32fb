from datetime import UTC, datetime, timedelta

from hfr_celery.service.queries.overview import overview
from hfr_celery.simulator import Fate
from tests.sites import entry


def window(begins_in_hours):
    begins = datetime.now(UTC) + timedelta(hours=begins_in_hours)
    return {"from": f"{begins:%H:%M}", "to": f"{begins + timedelta(hours=4):%H:%M}", "zone": "UTC"}


def test_only_a_run_that_ends_before_its_nodes_window_starts(make_engine):
    windows = {"2n-icx": window(2), "3n-icx": window(-1), "2n-ixc": window(0)}
    engine = make_engine([("2n-icx",)] * 3 + [("3n-icx",)], {"fate": Fate.HELD}, quiet_windows=windows)
    minutes = {"#never": 30 * 60, "#tomorrow": 180, "#now": 60}
    engine.start(*(entry(suite=suite, estimate=estimate) for suite, estimate in minutes.items()), entry("3n-icx"))
    engine.reaches("running", 3)
    engine.alert("run 1 is expected to take 30 h 0 min, which is longer than every gap")
    engine.alert("quiet_windows names 2n-ixc")
    engine.pass_ticks(3)
    assert [job.inputs["suite_gen_params"] for job in engine.lab.jobs.dispatched] == ["#now"]
    assert all("quiet window" in node.waiting_for for node in overview(engine.store).nodes)
