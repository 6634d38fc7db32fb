import math

import pytest

from hfr_celery.core.model.runs import State
from hfr_celery.service.commands import holding, testbed_control
from hfr_celery.simulator import Fate, Timing
from hfr_celery.testbeds import link
from tests.sites import entry, suites
from tests.waiting import wait_until

TWO = [("2n-icx",)] * 2
FIRST, SECOND = "lf_2n_icx_testbed001", "lf_2n_icx_testbed002"
SLOW_TO_ARRIVE = {"timing": Timing(setup=math.inf, test=0.4)}


def arrive(job):
    wait_until(lambda: job.status == "in_progress")
    job.proceed()


def test_a_freed_machine_is_refilled_without_a_tick(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}, sleep_interval=600).start(entry(suite=suites(2)))
    first = engine.landed()
    engine.reaches("running")
    first.finish("success")
    engine.reaches("running", 2)
    assert (engine.ticks, engine.lab.machines[0].logins, len(engine.lab.machines[0].commands)) == (0, 1, 1)


def test_priority_decides_between_nodes_that_share_a_machine(make_engine):
    engine = make_engine([("2n-emr", "3n-emr")])
    engine.start(entry("2n-emr", "#late", prio=7), entry("3n-emr", "#first", prio=1), entry("2n-emr", "#next", prio=2))
    engine.finish()
    assert [job.inputs["suite_gen_params"] for job in engine.lab.jobs] == ["#first", "#next", "#late"]
    assert not any(job.executor_wait for job in engine.lab.jobs)


def test_slots_bound_the_runs_on_a_node_without_testbeds(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}, slots={"2n-aws": 2}).start(entry("2n-aws", suites(3)))
    engine.reaches("running", 1), engine.reaches("running", 2)
    engine.pass_ticks(3)
    assert engine.run(3).state is State.QUEUED
    engine.job(0).finish("success")
    assert engine.reaches("running", 3).current.testbed == ""


def test_a_claim_moves_when_somebody_else_takes_its_machine(make_engine):
    engine = make_engine(TWO, SLOW_TO_ARRIVE).start(entry())
    job = engine.job()
    claimed, other = sorted(
        engine.lab.machines, key=lambda machine: engine.run().current.testbed not in machine.testbeds.values()
    )
    claimed.reserve("alice")
    wait_until(lambda: engine.run().current.testbed == other.testbeds["2n-icx"])
    engine.submit(entry(suite="#second"))
    engine.pass_ticks(3)
    assert len(engine.lab.jobs.dispatched) == 1
    arrive(job)
    assert engine.reaches("finished").deciding_attempt.testbed == other.testbeds["2n-icx"]


def test_a_job_that_lands_elsewhere_frees_the_machine_that_it_claimed(make_engine):
    engine = make_engine(TWO, SLOW_TO_ARRIVE | {"fate": Fate.HELD})
    engine.lab.machines[0].reserve("alice")
    job = engine.start(entry(suite=suites(2))).job()
    assert engine.run().current.testbed == SECOND
    engine.lab.machines[0].release()
    engine.job(1)
    arrive(job)
    assert engine.reaches("running").current.testbed == FIRST
    wait_until(lambda: engine.run(2).current.testbed == SECOND)


@pytest.mark.parametrize("name", [None, "alice", ".hidden", "two words; $(rm -r x)\n-", "job-999", "Zoë"])
def test_a_persons_reservation_is_respected_until_the_operator_releases_it(make_engine, name):
    engine = make_engine(settle_time=0.2)
    engine.lab.machines[0].reserve(name)
    engine.start(entry())
    wait_until(lambda: engine.testbed().status == "reserved")
    engine.pass_ticks(4)
    assert (engine.run().state, engine.lab.machines[0].reserved) == (State.QUEUED, True)
    testbed_control.remove_reservation(engine.store, FIRST, testbed_control.removable_reservation(engine.store, FIRST))
    assert engine.finish()[0].verdict == "Pass"


def test_a_reservation_whose_name_is_not_text_is_respected_and_shown(make_engine):
    engine = make_engine()
    engine.lab.machines[0].reserve("caf\udce9")
    engine.start(entry())
    wait_until(lambda: engine.testbed().status == "reserved")
    assert (engine.testbed().holder, engine.run().state) == ("caf\\xe9", State.QUEUED)


def test_a_release_spares_a_reservation_made_since_the_operator_looked(make_engine):
    engine = make_engine().start()
    machine = engine.lab.machines[0]
    machine.reserve("alice")
    wait_until(lambda: engine.testbed().holder == "alice")
    seen = testbed_control.removable_reservation(engine.store, FIRST)
    machine.release()
    machine.reserve("bob")
    testbed_control.remove_reservation(engine.store, FIRST, seen)
    engine.pass_ticks(4)
    assert machine.holder == "bob"


def test_the_reservation_of_our_dead_job_is_removed_before_the_campaign_ends(make_engine):
    engine = make_engine(lab={"fate": Fate.KILLED})
    assert [run.verdict for run in engine.start(entry(suite=suites(2))).finish()] == ["Fail", "Fail"]
    assert not engine.lab.machines[0].reserved


def test_the_campaign_waits_a_while_for_a_rebooting_machine_that_our_dead_job_holds(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}, settle_time=3, require_results=False).start(entry())
    job, (machine,) = engine.landed(), engine.lab.machines
    engine.reaches("running")
    machine.go_down()
    job.kill("failure")
    engine.alert("waiting for the removal")
    machine.come_up()
    engine.finish()
    assert not machine.reserved


def test_a_run_whose_clock_is_stopped_by_a_dead_host_is_told(make_engine):
    engine = make_engine(TWO, {"fate": Fate.NEVER_RESERVES}, max_waiting_time=0.1).start(entry())
    engine.job()
    wait_until(lambda: engine.testbed(0).problem is engine.testbed(1).problem is None)
    engine.lab.machines[1].go_down()
    engine.alert("may be on one that is out of sight")


def test_a_reservation_of_an_hfr_whose_state_is_lost_is_told(make_engine):
    engine = make_engine(settle_time=0.2)
    engine.lab.machines[0].reserve("hfr-experiment-0123456789-ideadbeef")
    engine.start().alert("hfr testbed release")


def test_a_run_re_run_by_hand_keeps_its_reservation(make_engine):
    engine = make_engine(settle_time=0.3, require_results=False).start(entry())
    engine.finish()
    job = engine.job()
    job.rerun(Fate.HELD)
    wait_until(lambda: engine.store.lab.ended_jobs_on(engine.store.lab.machines([engine.testbed().machine])))
    engine.pass_ticks(10)
    assert engine.lab.machines[0].reserved
    job.kill("failure")
    wait_until(lambda: not engine.lab.machines[0].reserved)


def test_a_given_up_runs_reservation_is_left_for_a_person(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD | Fate.UNCANCELLABLE}, settle_time=0.3).start(entry())
    engine.reaches("running")
    engine.site.hfr("cancel", 1, "--yes")
    assert engine.finish()[0].conclusion == "gha_failure"
    engine.alert(f"hfr testbed release {FIRST}")
    assert engine.lab.machines[0].reserved


def test_a_hanging_host_does_not_hold_up_the_others(make_engine):
    engine = make_engine(TWO)
    engine.lab.machines[0].hang()
    engine.start(entry(suite=suites(2)))
    assert engine.reaches("finished", 2).deciding_attempt.testbed == SECOND
    assert engine.testbed(0).status == "unreachable"


@pytest.mark.parametrize("fault", ["go_down", "go_quiet"])
def test_a_host_that_drops_out_gets_no_run_until_it_is_back(make_engine, monkeypatch, fault):
    monkeypatch.setattr(link, "_SILENCE", 4.5)
    engine = make_engine().start()
    wait_until(lambda: engine.testbed().status == "available")
    getattr(engine.lab.machines[0], fault)()
    engine.alert("unreachable")
    engine.submit(entry())
    engine.pass_ticks(2)
    assert not engine.lab.jobs.dispatched
    engine.lab.machines[0].come_up()
    assert engine.finish()[0].deciding_attempt.testbed == FIRST


def test_a_changed_host_key_gets_no_password_until_it_is_trusted(make_engine):
    engine = make_engine().start()
    wait_until(lambda: engine.store.host_keys.all())
    engine.lab.machines[0].change_host_key()
    assert engine.alert(f"hfr testbed trust {FIRST}").needs_person
    assert engine.lab.machines[0].logins == 1
    engine.site.hfr("testbed", "trust", FIRST, "--yes")
    wait_until(lambda: engine.testbed().status == "available")


def test_topology_files_take_effect_while_running_and_free_no_claim(make_engine):
    engine = make_engine(TWO, SLOW_TO_ARRIVE)
    folder = engine.site.folder / "topologies"
    (folder / f"{SECOND}.yaml").rename(folder / "later")
    job = engine.start(entry(suite=suites(2))).job()
    (folder / f"{FIRST}.yaml").write_text("nodes: [")
    engine.alert(f"{FIRST}.yaml:")
    (folder / f"{FIRST}.yaml").unlink()
    wait_until(lambda: engine.testbed().retired)
    assert engine.testbed().pre_reserved_by == job.hfr_id
    arrive(job)
    assert engine.reaches("finished").deciding_attempt.testbed == FIRST
    engine.alert("has queued runs and no testbed")
    (folder / "later").rename(folder / f"{SECOND}.yaml")
    assert engine.reaches("started", 2).current.testbed == SECOND


def test_a_hold_takes_the_machine_after_its_job_so_that_the_next_job_skips_it(make_engine):
    engine = make_engine(TWO, {"fate": Fate.HELD}).start(entry())
    job = engine.landed()
    assert "will be held" in engine.site.hfr("testbed", "hold", FIRST, "--reason", "new NIC").stdout
    job.finish("success")
    wait_until(lambda: engine.testbed().is_held)
    other = engine.lab.jobs.start_other("2n-icx", Fate.HELD)
    assert wait_until(lambda: other.testbed) == SECOND
    engine.site.hfr("testbed", "release", FIRST)
    assert not engine.lab.machines[0].reserved


def test_a_hold_ends_at_its_time(make_engine):
    engine = make_engine().start()
    engine.testbed()
    holding.hold(engine.context, FIRST, "briefly", 1)
    engine.submit(entry())
    assert engine.finish()[0].verdict == "Pass"
    assert engine.lab.machines[0].uses[0].holder.startswith("hfr-hold")
