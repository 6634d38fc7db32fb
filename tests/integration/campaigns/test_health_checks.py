import pytest

from hfr_celery.core.model.holds import Hold
from hfr_celery.service.commands import holding
from hfr_celery.service.commands.health_checks import request_check
from hfr_celery.service.queries.overview import overview
from hfr_celery.simulator import Fate
from tests.integration.campaigns.test_steps_in_campaigns import shell
from tests.integration.web.serving import serving
from tests.sites import entry
from tests.waiting import wait_until

NAME = "lf_2n_icx_testbed001"


def write_check(site, command="test ! -e broken"):
    site.testcase("link", shell(f"echo checking @{{Testbed}} of @{{Node}}; cd '{site.folder}'; {command}"))


def result_of(engine):
    return next(iter(engine.store.health_checks.results().values()), None)


def test_a_machine_stays_out_after_an_automatic_hold_until_it_passes(make_engine):
    engine = make_engine(health_checks={"2n-icx": "link"}, settle_time=600)
    write_check(engine.site)
    (broken := engine.site.folder / "broken").touch()
    machine, now = engine.start().testbed().machine, engine.store.control.now()
    engine.store.orders.hold(machine, Hold("automatic: bad", now, now + 0.3, is_automatic=True))
    engine.submit(entry())

    assert engine.alert("failed its health check").needs_person
    engine.pass_ticks(2)
    assert engine.lab.machines[0].reserved
    assert not engine.lab.jobs.dispatched
    with serving(engine.context) as api:
        [failure] = api.read(f"/api/testbeds/{NAME}/check")["failures"]
        assert failure["log"][0] == f"[CLI]checking {NAME} of 2n-icx"
        assert "exit code 1" in api.get(f"/api/testbeds/{NAME}/check/log").text
        broken.unlink()
        assert api.change(f"/api/testbeds/{NAME}/check").status_code == 200

    assert [run.verdict for run in engine.finish()] == ["Pass"]
    assert result_of(engine).verdict == "Pass"
    assert not [alert for alert in overview(engine.store).alerts if "health check" in alert.text]


def test_an_idle_machine_is_checked_under_a_reservation_and_release_overrules_a_failure(make_engine):
    engine = make_engine(health_checks={"2n-icx": {"test_case": "link", "every_minutes": 60}}, settle_time=600)
    write_check(engine.site, "false")
    engine.start().alert("failed its health check")
    assert engine.lab.machines[0].reserved
    assert not engine.runs()

    later = holding.hold(engine.context, NAME, "demo", start=engine.store.control.now() + 3600)
    assert [holding.end_hold(engine.context, NAME, later.since) for _ in range(2)] == [later, None]
    assert result_of(engine).keeps_out

    holding.end_hold(engine.context, NAME)
    engine.pass_ticks(2)
    wait_until(lambda: not engine.lab.machines[0].reserved)
    assert not engine.store.orders.holds()


def test_a_check_waits_for_the_job_on_its_machine_and_fails_at_its_time_limit(make_engine):
    engine = make_engine(
        lab={"fate": Fate.HELD}, health_checks={"2n-icx": {"test_case": "link", "timeout_minutes": 0.002}}
    )
    write_check(engine.site, "sleep 600")
    job = engine.start(entry()).landed()
    request_check(engine.context, NAME)
    engine.pass_ticks(2)
    assert not engine.store.health_checks.log(engine.testbed().machine)

    job.finish("success")
    assert wait_until(lambda: result_of(engine)).verdict == "Fail"
    assert not job.evicted


def test_a_check_that_cannot_run_takes_no_machine_out(make_engine):
    engine = make_engine(health_checks={"2n-icx": {"test_case": "lnik", "every_minutes": 60}})
    write_check(engine.site)
    assert "the nearest known one is 'link'" in engine.start().alert("cannot run").text
    wait_until(lambda: not engine.store.orders.holds())


@pytest.mark.parametrize(("command", "code"), [("true", 0), ("false", 1)])
def test_the_command_runs_the_check_itself_while_hfr_is_stopped(make_site, command, code):
    site = make_site(health_checks={"2n-icx": "link"})
    write_check(site, command)
    assert f"[CLI]checking {NAME}" in site.hfr("testbed", "check", NAME, code=code).stdout
    assert site.lab.machines[0].uses
    assert site.lab.machines[0].reserved == bool(code)
