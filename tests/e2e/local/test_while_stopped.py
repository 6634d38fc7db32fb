"""Commands given between one `hfr run` and the next."""

import time

from hfr_celery.simulator import Fate
from tests.sites import entry, suites
from tests.waiting import wait_until


def test_a_campaign_cancelled_whole_makes_way_for_the_next_plan(make_site):
    site = make_site()
    site.plan(entry(suite=suites(2)))
    site.hfr("submit")
    site.hfr("cancel", "--all", "--yes")
    waiting = site.start("wait")
    wait_until(lambda: "No worker is running" in waiting.output)
    waiting.stop()
    site.plan(entry(suite="#other"), deadline="2020-01-01")
    site.hfr("run")
    assert (site.completed_suites(), len(site.rows())) == (["#other"], 1)
    assert "was missed" in site.hfr("forecast").stdout


def test_status_shows_no_forecast_that_nothing_keeps_true(make_site):
    site = make_site()
    site.lab.jobs.script(Fate.HELD)
    site.plan(entry(estimate=60))
    run = site.start("run")
    wait_until(lambda: site.read(lambda store: store.notices.forecasts()))
    assert site.json("status")["outlook"]
    run.process.terminate()
    run.wait()
    assert site.json("status")["outlook"] is None


def test_a_hold_that_ran_out_is_gone_from_the_first_list(make_site):
    site = make_site()
    site.hfr("testbed", "hold", site.lab.machines[0].testbeds["2n-icx"], "--reason", "new NIC", "--for", "2s")
    over_at = time.time() + 2
    assert site.lab.machines[0].reserved
    wait_until(lambda: time.time() > over_at)
    assert [testbed["status"] for testbed in site.json("testbed", "list")] == ["available"]
