"""A person's reservation whose name ends in the id of one of HFR's jobs."""

from hfr_celery.simulator import Fate
from tests.sites import entry
from tests.waiting import wait_until


def test_it_is_neither_removed_nor_taken_for_the_job(make_engine):
    engine = make_engine([("2n-icx",)] * 2, {"fate": Fate.HELD}, settle_time=0.3, require_results=False)
    engine.start(entry())
    job, (own, other) = engine.landed(), engine.lab.machines
    engine.reaches("running")
    other.reserve(f"ticket-{job.id}")
    wait_until(lambda: engine.testbed(1).holder == "ticket")
    job.kill("failure")
    engine.finish()
    assert (engine.run().attempts[0].testbed, own.reserved) == (own.testbeds["2n-icx"], False)
    own.reserve(f"bug-{job.id}")
    wait_until(lambda: engine.testbed(0).holder == "bug")
    engine.pass_ticks(8)
    assert (own.reserved, other.reserved) == (True, True)
    assert [(view.run, view.is_leftover) for view in map(engine.testbed, (0, 1))] == [(None, False)] * 2
