"""Runs on testbeds that HFR reserves, with real SSH and the simulated GitHub."""

import math

import pytest

from hfr_celery.errors import InputError
from hfr_celery.local.watching import release_machines
from hfr_celery.service.commands import operating, requests, testbed_control
from hfr_celery.simulator import Fate, Input, Timing, Workflow
from tests.sites import NAME, entry, inputs, suites
from tests.waiting import wait_until

ONE, TWO = (("2n-icx",),), (("2n-icx",),) * 2
NO_TICKS = {"sleep_interval": 600, "settle_time": 300}


@pytest.fixture
def make_assigned(make_engine):
    def make(machines=ONE, fate=Fate.HELD, timing=None, **settings):
        lab = {"workflows": [Workflow(testbed_input="testbed")], "fate": fate} | ({"timing": timing} if timing else {})
        return make_engine(machines, lab, **settings)

    return make


def perf(*entries, **parameters):
    return {"perf": {"runs": list(entries), "parameters": {"name": NAME, "testbed_input": "testbed"} | parameters}}


def names(engine):
    return [machine.testbeds["2n-icx"] for machine in engine.lab.machines]


def assert_undisturbed(engine):
    runs = engine.finish()
    assert all(run.has_result for run in runs)
    assert not any(job.evicted or job.shared_machine for job in engine.lab.jobs)
    assert not any(machine.reserved for machine in engine.lab.machines)
    return runs


@pytest.mark.parametrize("count", [1, 12])
def test_an_end_is_noticed_without_a_tick_and_waiting_costs_no_quota(make_assigned, count):
    engine = make_assigned(ONE * count, **NO_TICKS)
    engine.store.control.once_per("look out", 2)  # as if another worker had just had the turn, and then died
    engine.start(workflows=perf(entry(suite=suites(count + 1))))
    wait_until(lambda: [run.state for run in engine.runs()].count("running") == count)
    github = engine.lab.github
    calls, charged = len(github.calls), github.charged_reads
    wait_until(lambda: len(github.calls) >= calls + 6)
    assert github.charged_reads - charged <= 1  # the list, as it is when the last run has begun
    engine.landed().finish()
    assert engine.landed(count).testbed == engine.job().testbed
    assert not any(job.evicted or job.shared_machine for job in engine.lab.jobs)


def test_inputs_and_before_steps_know_the_reserved_testbed(make_assigned):
    engine = make_assigned(fate=Fate.PASSES)
    step = {"Task": "Run.Publish", "Config": {"where": "@{Testbed}"}}
    engine.start(workflows=perf(entry(note="@[Publish.where] @{Testbed} @{TestbedLock}", before=[step])))
    [run], [name] = assert_undisturbed(engine), names(engine)
    assert engine.job().inputs["note"] == f"{name} {name} /tmp/reservation_dir"
    assert (engine.job().inputs["testbed"], run.attempts[0].testbed) == (name, name)


def test_a_job_that_releases_early_hands_its_machine_on(make_assigned):
    engine = make_assigned(fate=Fate.HELD | Fate.RELEASES_EARLY, timing=Timing(publish=math.inf))
    engine.start(workflows=perf(entry(suite=suites(2)))).reaches("running")
    engine.landed().finish()
    second = engine.landed(1)
    engine.job().proceed()
    engine.reaches("finished")
    engine.pass_ticks(2)
    assert (second.hfr_id in engine.lab.machines[0].holder, second.evicted) == (True, False)


def test_a_reservation_that_a_reboot_wipes_is_made_again(make_assigned):
    engine = make_assigned().start(workflows=perf(entry(suite=suites(2))))
    engine.reaches("running")
    machine = engine.landed().machine
    machine.go_down()
    wait_until(lambda: engine.testbed().status == "unreachable")
    machine.release()
    machine.come_up()
    wait_until(lambda: engine.job().hfr_id in (machine.holder or ""))
    assert len(engine.lab.jobs.dispatched) == 1


def test_a_queued_run_whose_machine_somebody_took_is_cancelled_and_repeated(make_assigned):
    engine = make_assigned(TWO, Fate.PASSES)
    engine.lab.jobs.set_runners(0)
    taken = engine.lab.machines[names(engine).index(engine.start(workflows=perf(entry())).job().inputs["testbed"])]
    taken.go_down()
    wait_until(lambda: "unreachable" in (engine.testbed(0).status, engine.testbed(1).status))
    taken.release()
    taken.reserve("alice")
    taken.come_up()
    engine.job(1)
    engine.lab.jobs.set_runners(1)
    [run] = engine.finish()
    assert (engine.job().conclusion, run.verdict, run.re_runs, taken.holder) == ("cancelled", "Pass", 0, "alice")


@pytest.mark.parametrize("makes_run", [True, False])
def test_a_dispatch_without_a_clear_answer_neither_evicts_nor_strands(make_assigned, makes_run):
    engine = make_assigned(fate=Fate.PASSES)
    engine.lab.github.faults.fail_next_dispatch(502, "Server Error", makes_run=makes_run)
    assert_undisturbed(engine.start(workflows=perf(entry(suite=suites(2)))))
    assert len(engine.lab.jobs.dispatched) == 2


def test_a_later_run_without_a_title_does_not_keep_a_lost_dispatchs_machine(make_assigned):
    engine = make_assigned(fate=Fate.PASSES, settle_time=2)
    faults = engine.lab.github.faults
    faults.title_delay = 600
    faults.fail_next_dispatch(502, "Server Error", makes_run=False)
    engine.start(workflows=perf(entry()))
    sent_at = wait_until(lambda: next((attempt.sent_at for attempt in engine.run().all_attempts()), None))
    wait_until(lambda: engine.store.control.now() > sent_at + 3.3)
    engine.lab.jobs.dispatch(Workflow(testbed_input="testbed"), "master", inputs(testbed="elsewhere"))
    assert engine.finish()[0].has_result


def test_only_the_operator_frees_the_machine_of_a_job_that_cannot_be_stopped(make_assigned):
    engine = make_assigned(fate=Fate.HELD | Fate.UNCANCELLABLE).start(workflows=perf(entry()))
    store, [name] = engine.store, names(engine)
    engine.reaches("running")
    with pytest.raises(InputError, match="hfr cancel"):
        testbed_control.removable_reservation(store, name)
    operating.cancel(engine.context, [1])
    engine.alert(f"hfr testbed release {name}")
    assert (engine.run().state, engine.lab.machines[0].reserved) == ("running", True)
    testbed_control.remove_reservation(store, name, testbed_control.removable_reservation(store, name))
    assert (engine.finish()[0].conclusion, engine.lab.machines[0].reserved) == ("gha_failure", False)


def test_stopping_frees_only_the_machines_that_no_job_has(make_assigned):
    engine = make_assigned(TWO, github_writes_per_minute=0.01).start(workflows=perf(entry(suite=suites(2))))
    job = engine.landed()
    wait_until(lambda: all(run.current and run.current.reserved_at for run in engine.runs()))
    engine.stop()
    wait_until(lambda: not engine.store.lab.is_watched())
    release_machines(engine.context)
    assert [machine for machine in engine.lab.machines if machine.reserved] == [job.machine]
    assert sorted(run.nr_of_runs for run in engine.runs() if run.state == "queued") == [0]


def test_repeats_are_spread_and_a_retry_goes_where_it_is_told(make_assigned):
    engine = make_assigned(TWO).start(workflows=perf(entry(suite=suites(2), repeat=2)))
    first, second = engine.landed(0), engine.landed(1)
    first.finish()
    third = engine.landed(2)
    second.finish()
    assert third.inputs["suite_gen_params"] == second.inputs["suite_gen_params"]
    for job in (third, engine.landed(3)):
        job.finish()
    was_on = assert_undisturbed(engine)[0].attempts[0].testbed
    with pytest.raises(InputError, match="leaves no testbed"):
        operating.retry(engine.context, [1], avoid=names(engine))
    operating.retry(engine.context, [1], on=[was_on])
    assert engine.landed(4).testbed == was_on


def test_the_entry_task_takes_the_same_choices(make_assigned):
    engine = make_assigned(TWO).start()
    request = {"workflow": "perf", "inputs": inputs(), "testbed_input": "testbed", "avoid": names(engine)[1]}
    requests.enqueue_run(engine.context, request, "request")
    assert engine.landed().testbed == names(engine)[0]


@pytest.mark.parametrize(
    ("item", "parameters", "words"),
    [
        (entry(testbed="nowhere"), {}, "there is no testbed 'nowhere'"),
        (entry(avoid="any"), {"testbed_input": None}, "picks its own testbed"),
        (entry(note="@{serial}"), {}, "@{serial} is no variable of lf_"),
        (entry("cloud"), {}, "has slots"),
        ({"inputs": inputs(testbed="mine")}, {}, "HFR fills with the testbed"),
        (entry(), {"testbed_input": "bed"}, "has no input 'bed'"),
        (entry(), {"testbed_input": "node"}, "has another purpose"),
    ],
)
def test_a_plan_that_cannot_be_placed_is_refused(make_assigned, item, parameters, words):
    with pytest.raises(InputError) as refusal:
        make_assigned(slots={"cloud": 1}).submit(workflows=perf(item, **parameters))
    assert words in str(refusal.value)


def test_a_testbed_without_a_host_is_assigned_to_one_run_at_a_time(make_engine):
    engine = make_engine((), {"workflows": [Workflow(inputs={"scope": Input()})], "fate": Fate.HELD})
    engine.site.write("topologies/scope1.yaml", {"node": "scope"})
    parameters = {"testbed_input": "scope"}
    engine.start(workflows={"perf": {"runs": [{"node": "scope", "params": {"repeat": 2}}], "parameters": parameters}})
    engine.reaches("running")
    assert (engine.run(2).state, engine.job().inputs["scope"]) == ("queued", "scope1")
    engine.job().finish()
    engine.reaches("running", 2)
