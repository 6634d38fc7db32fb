import pytest

from hfr_celery.core.model.holds import Hold, HoldPhase
from hfr_celery.core.model.machines import Problem
from hfr_celery.errors import InputError
from hfr_celery.service.commands import holding
from hfr_celery.service.queries.alerts import without_automatic_holds
from hfr_celery.service.queries.overview import overview
from hfr_celery.simulator import Fate
from tests.sites import entry, suites
from tests.waiting import wait_until

TWO = [("2n-icx",)] * 2
FIRST, SECOND = "lf_2n_icx_testbed001", "lf_2n_icx_testbed002"


def held(engine, name=FIRST, index=0, **options):
    engine.testbed()
    holding.hold(engine.context, name, "new NIC", **options)
    wait_until(lambda: (hold := engine.testbed(index).hold) and hold.granted_at)
    return engine.testbed(index).hold


def test_a_hold_for_a_node_takes_the_first_machine_that_is_freed_and_counts_from_then(make_engine):
    engine = make_engine(TWO, {"fate": Fate.HELD}).start(entry(suite=suites(3)))
    jobs = {job.testbed: job for job in (engine.landed(0), engine.landed(1))}
    said = engine.site.hfr("testbed", "hold", "2n-icx", "--reason", "debugging", "--for", "4h", "--by", "alice").stdout
    assert "A machine of 2n-icx will be held once HFR sees it free, for 4 h 0 min from when it is taken" in said
    freed_at = engine.store.control.now()
    jobs[FIRST].finish("success")
    assert engine.alert(f"{FIRST} is held by alice for another").notify
    assert engine.testbed().hold.until >= freed_at + 4 * 3600
    assert len(engine.lab.jobs.dispatched) == 2
    jobs[SECOND].finish("success")
    assert engine.landed(2).testbed == SECOND


def test_the_last_words_of_a_run_name_only_the_holds_that_outlast_it(make_engine):
    engine = make_engine(TWO).start()
    held(engine, SECOND, 1, by="alice")
    engine.store.orders.hold(engine.testbed().machine, Hold("bad", 0, is_automatic=True))
    engine.alert("is held: bad")
    picture = overview(engine.store)
    told = [alert.text for alert in without_automatic_holds(picture.alerts, picture.testbeds) if "held" in alert.text]
    assert told == [f"{SECOND} is held by alice: new NIC"]


def test_a_second_hold_replaces_the_first_only_when_told_to(make_engine):
    engine = make_engine().start()
    engine.store.orders.hold(engine.testbed().machine, Hold("bad", 0, is_automatic=True))
    assert engine.alert("is held: bad").notify
    held(engine, by="alice")
    with pytest.raises(InputError, match="is already held by alice: new NIC"):
        holding.hold(engine.context, FIRST, "mine")
    said = engine.site.hfr("testbed", "hold", FIRST, "--reason", "mine", "--by", "bob", "--replace").stdout
    assert said.splitlines() == [f"{FIRST} was held by alice: new NIC.", f"{FIRST} is held by bob: mine."]
    (machine,) = engine.lab.machines
    wait_until(lambda: "by bob" in (machine.reservation_dir / machine.holder).read_text())
    assert len(machine.uses) == 1


def test_a_borrower_gets_the_machine_and_hfr_takes_it_back(make_engine):
    engine = make_engine(TWO, {"fate": Fate.HELD}, settle_time=600).start()
    held(engine)
    engine.lab.machines[0].release()
    wait_until(lambda: engine.testbed().hold.phase is HoldPhase.LENT)
    engine.submit(entry())
    engine.pass_ticks(4)
    assert not engine.lab.jobs.dispatched  # it would pick the lent machine, which comes first
    assert not engine.lab.machines[0].reserved
    borrower = engine.lab.jobs.start_other("2n-icx", Fate.HELD)
    assert (wait_until(lambda: borrower.testbed), engine.landed().testbed) == (FIRST, SECOND)
    borrower.finish("success")
    wait_until(lambda: engine.testbed().is_held)


def test_a_held_machine_that_is_switched_off_raises_no_alarm_and_is_held_again(make_engine):
    engine = make_engine(settle_time=600).start()
    held(engine)
    (machine,) = engine.lab.machines
    machine.go_down()
    wait_until(lambda: engine.testbed().problem_kind is Problem.UNREACHABLE)
    assert [alert.text for alert in overview(engine.store).alerts] == [f"{FIRST} is held: new NIC"]
    machine.release()
    machine.come_up()
    wait_until(lambda: machine.reserved)
