import http.server
import json
import threading
from math import inf

import pytest

from hfr_celery import wording
from hfr_celery.core.forecast.facts import WhatIf
from hfr_celery.core.forecast.summary import ALL
from hfr_celery.service.queries.forecasting import forecast
from hfr_celery.simulator import Timing
from tests.sites import entry, suites
from tests.waiting import wait_until

LAB = [("2n-icx",), ("2n-icx",), ("2n-zn2",)]


def paused(engine, *entries, **more):
    engine.submit(*entries, **more)
    engine.site.hfr("pause")
    engine.start()
    wait_until(lambda: all(engine.testbed(n).status == "available" for n in range(len(engine.lab.machines))))
    return engine


def hours(engine, **what_if):
    made = forecast(engine.store, WhatIf(**what_if)).by_campaign[ALL]
    return made.finish_at and (round((made.finish_at - made.made_at) / 3600), made.bottleneck.node)


@pytest.fixture
def inbox():
    """A receiver for Apprise's json:// scheme."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
            server.answering.wait()
            server.messages.append(message)
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.answering, server.url = (
            [],
            threading.Event(),
            f"json://127.0.0.1:{server.server_port}/?rto=600",
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


def test_the_forecast_names_the_bottleneck_and_answers_what_ifs(make_engine):
    runs = [entry(repeat=4, estimate=120), entry("2n-zn2", estimate=180), entry("2n-zn2", "#b", prio=9, estimate=120)]
    engine = paused(make_engine(LAB), *runs, deadline="2020-01-01")
    assert hours(engine) == (5, "2n-zn2")
    assert hours(engine, without_testbeds=["lf_2n_icx_testbed001"]) == (8, "2n-icx")
    assert hours(engine, added_to_nodes=["2n-zn2"]) == hours(engine, dropped_prios=[9]) == (4, "2n-icx")
    assert "cannot finish: 2n-zn2" in engine.site.hfr("forecast", "--without", "lf_2n_zn2_testbed003").stdout
    answer = engine.site.json("forecast")
    assert (answer["misses_deadline"], answer["deadline_state"]) == (True, "was_missed")
    assert answer["made_at"] < answer["earliest"] < answer["finish_at"] < answer["latest"]
    assert answer["assumptions"] == ["the pause in dispatching ends at once"]
    assert "was missed" in engine.alert(" ago; the bottleneck is 2n-zn2").text


def test_the_forecast_invents_nothing_and_learns_across_campaigns_and_branches(make_engine):
    engine = paused(make_engine(lab={"timing": Timing(setup=0.15, test=inf, publish=inf)}), entry())
    assert wording.forecast(forecast(engine.store).by_campaign[ALL]).startswith("No forecast yet")
    engine.site.hfr("resume")
    engine.reaches("running")
    engine.landed().proceed()
    wait_until(lambda: engine.run().attempts[0].released_at)  # or GitHub may report the end before the watcher does
    engine.job().proceed()
    [done] = engine.finish()
    engine.site.hfr("pause")
    again = entry(repeat=3, estimate=999)
    again["inputs"]["branch"] = "rls2610"
    engine.submit(again)
    made = forecast(engine.store).by_campaign[ALL]
    assert made.finish_at - made.made_at == pytest.approx(
        3 * (done.deciding_attempt.released_at - done.deciding_attempt.sent_at), abs=0.01
    )
    engine.submit(entry(suite="#new"))
    assert "no duration to go by for 1 run" in wording.forecast(forecast(engine.store).by_campaign[ALL])


def test_each_event_is_told_once_and_a_stuck_notifier_delays_no_run(make_engine, inbox):
    engine = make_engine(LAB[:2], notify=[inbox.url], settle_time=0.3)
    engine.lab.machines[1].go_down()
    engine.start().alert("unreachable")
    wait_until(lambda: engine.store.control.is_busy("notifications"))
    engine.submit(entry(suite=suites(2)))
    engine.finish()
    inbox.answering.set()
    wait_until(lambda: any("has finished with Pass: 2 runs" in message for message in inbox.messages))
    engine.pass_ticks(5)
    assert ["unreachable" in message for message in inbox.messages] == [True, False]
