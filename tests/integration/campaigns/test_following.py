"""Following many runs, runs that wait on GitHub, and cancels that do not get through."""

import re

import pytest

from hfr_celery.service.commands import operating
from hfr_celery.service.queries.overview import overview
from hfr_celery.simulator import Concurrency, Fate, Workflow
from tests.sites import entry, suites
from tests.waiting import wait_until

MANY = 24


def with_many_running(make_engine):
    engine = make_engine([], lab={"fate": Fate.HELD}, slots={"2n-icx": MANY}, sleep_interval=0.3)
    engine.start(entry(suite=suites(MANY)))
    wait_until(lambda: all(run.state == "running" for run in engine.runs()))
    return engine


def requests_for(engine, pattern):
    return sum(bool(re.search(pattern, f"{call.path}?{call.query}")) for call in engine.lab.github.calls)


def test_many_runs_are_followed_with_a_few_requests_on_each_tick(make_engine):
    engine = with_many_running(make_engine)
    engine.lab.jobs.add_other_runs(150)
    engine.pass_ticks(1)
    engine.lab.github.calls.clear()
    wait_until(lambda: requests_for(engine, "page=1$") > 3)
    assert requests_for(engine, r"/runs/\d+") < 2 * MANY  # one by one, it would be four times MANY
    engine.job(MANY - 1).kill()
    assert wait_until(lambda: [run.verdict for run in engine.runs() if run.state == "finished"]) == ["Fail"]


@pytest.mark.parametrize("trouble", ["buried", "failing"])
def test_runs_that_the_list_does_not_show_are_read_by_id_in_turn(make_engine, trouble):
    engine = with_many_running(make_engine)
    if trouble == "buried":
        engine.lab.jobs.add_other_runs(700)
    else:
        engine.lab.github.faults.failing_urls = "per_page=100"
    engine.lab.github.faults.latency = 0.3  # a tick has time for a quarter of the reads
    engine.pass_ticks(2)
    engine.lab.jobs.runs[engine.run(MANY).current.github.id].finish()
    assert engine.reaches("finished", MANY).verdict == "Pass"


def test_a_cancel_that_is_forbidden_is_told_and_the_run_is_not_given_up(make_engine, caplog):
    engine = make_engine(lab={"fate": Fate.HELD}, settle_time=0.1).start(entry())
    job, faults = engine.landed(), engine.lab.github.faults
    engine.reaches("running")
    faults.cancels_allowed = False
    operating.cancel(engine.context, [1])
    assert engine.alert("a cancel that GitHub refuses").notify
    wait_until(lambda: requests_for(engine, "/cancel") > 4)
    assert (engine.run().state, requests_for(engine, "force-cancel")) == ("running", 0)
    assert sum("refuses to cancel it: Resource not accessible" in e.reason for e in engine.run().history) == 1
    assert "run 1 cannot be cancelled: GitHub answered 403" in caplog.text
    faults.cancels_allowed = True
    wait_until(lambda: job.conclusion == "cancelled")


def test_a_cancel_is_repeated_although_every_read_fails(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}, settle_time=600).start(entry())
    job, faults = engine.landed(), engine.lab.github.faults
    engine.reaches("running")
    faults.failing_urls = r"/runs/\d+"
    operating.cancel(engine.context, [1])
    wait_until(lambda: engine.run().current.stop.asked_at)
    faults.failing_urls = r"/runs/\d+$"
    wait_until(lambda: job.conclusion == "cancelled")


def test_a_run_says_what_it_waits_for_on_github_and_asks_for_a_person(make_engine):
    workflow = Workflow(needs_approval=True, concurrency=Concurrency(queue_all=True))
    engine = make_engine([], lab={"workflows": [workflow]}, slots={"2n-icx": 2}, settle_time=0.2)
    engine.lab.jobs.set_runners(0)
    alert = engine.start(entry(suite=suites(2))).alert("an approval on GitHub, with 1 more run (2)")
    assert (alert.needs_person, alert.notify, "/actions/runs/" in alert.text) == (True, True, True)
    for job in engine.lab.jobs:
        job.approve()
    engine.alert("a free runner"), engine.alert("its concurrency group")
    waits = {active.waiting_for for active in overview(engine.store).active}
    assert waits == {"a free runner on GitHub", "its concurrency group on GitHub"}
    engine.lab.jobs.set_runners(1)
    assert {run.verdict for run in engine.finish()} == {"Pass"}


def test_an_arrival_and_a_release_are_both_acted_on_without_a_tick(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}, sleep_interval=600).start(entry(suite=suites(2), estimate=0.001))
    engine.reaches("running")
    engine.job(0).finish()
    engine.reaches("running", 2)
