import pytest

from hfr_celery.queues import Task
from tests.integration.campaigns.test_steps_in_campaigns import experiment, log_of, shell, sleeper
from tests.waiting import wait_until


@pytest.mark.parametrize("how", ["was removed", "was taken over by alice"])
def test_an_experiment_that_loses_its_reservation_stops_has_no_result_and_runs_again(make_engine, how):
    engine = make_engine()
    once = engine.site.folder / "once"
    engine.site.testcase(
        "case",
        shell(f"[ ! -e {once} ] || exit 0; touch {once}; echo pid=$$; exec sleep 600"),
        shell("echo power off @{ExecutionId}", NoStop=True),
    )
    process, machine = sleeper(engine.start(experiments=[experiment()])), engine.lab.machines[0]

    if how == "was removed":
        machine.release()
    else:  # in one step, or HFR might reserve it again first
        (machine.reservation_dir / machine.holder).rename(machine.reservation_dir / "alice")
        wait_until(lambda: engine.run().state == "queued")
        assert not process.is_running()
        assert machine.holder == "alice"
        machine.release()

    [run] = engine.finish()
    lost, repeated = run.attempts
    assert (lost.no_result.cause, repeated.no_result, run.conclusion) == ("machine_lost", None, "success")
    assert lost.no_result.reason == f"its reservation of lf_2n_icx_testbed001 {how}"
    assert f"power off {lost.hfr_id}" not in log_of(engine)


def test_a_persons_reservation_is_not_shown_as_that_of_the_run_that_has_the_lock(make_engine):
    engine = make_engine()
    engine.site.testcase("case", shell("true"))
    engine.deliveries = lambda task: [] if task is Task.RUN_STEPS else [0]
    engine.start(experiments=[experiment()]).reaches("running")
    assert engine.testbed().run == 1

    machine = engine.lab.machines[0]
    (machine.reservation_dir / machine.holder).rename(machine.reservation_dir / "alice")

    wait_until(lambda: engine.testbed().holder == "alice")
    assert engine.testbed().run is None
