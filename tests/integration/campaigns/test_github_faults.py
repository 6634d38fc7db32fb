import random
from itertools import pairwise

import pytest

from hfr_celery.errors import InputError
from hfr_celery.service.commands import operating, pausing
from hfr_celery.simulator import Fate, Workflow
from tests.sites import entry, suites
from tests.waiting import wait_until

TWO = [("2n-icx",)] * 2


def assert_each_ran_once(engine, count):
    assert [(run.conclusion, run.verdict) for run in engine.finish()] == [("success", "Pass")] * count
    assert engine.site.completed_suites() == sorted(suites(count))


@pytest.mark.parametrize("makes_run", [True, False])
def test_a_dispatch_answered_5xx_is_repeated_only_if_it_made_no_run(make_engine, makes_run):
    engine = make_engine()
    engine.lab.github.faults.fail_next_dispatch(502, "Server Error", makes_run=makes_run)
    assert_each_ran_once(engine.start(entry(suite=suites(1))), 1)
    assert engine.run().nr_of_runs == 1


def test_an_old_busy_server_with_late_titles_and_stale_lists_loses_nothing(make_engine):
    engine = make_engine(TWO, settle_time=20)
    faults = engine.lab.github.faults
    faults.old_enterprise_server, faults.title_delay, faults.filtered_list_lag = True, 1, 600
    engine.start(entry(suite=suites(2)))
    engine.job(1)
    engine.lab.jobs.add_other_runs(350)
    assert_each_ran_once(engine, 2)
    assert {run.deciding_attempt.testbed for run in engine.runs()} == {
        job.testbed for job in engine.lab.jobs.dispatched
    }


def test_a_fresh_id_may_be_unknown_for_many_ticks(make_engine):
    engine = make_engine(settle_time=20, max_gha_retries=0)
    engine.lab.github.faults.fresh_id_unknown_for = 1.5
    assert_each_ran_once(engine.start(entry(suite=suites(1))), 1)


def test_a_run_that_turns_up_after_it_was_taken_for_lost_is_cancelled(make_engine):
    engine = make_engine()
    faults = engine.lab.github.faults
    engine.lab.jobs.script(Fate.NEVER_RESERVES, Fate.HELD)
    faults.title_delay = 600
    faults.fail_next_dispatch(500, "Server Error", makes_run=True)
    second = engine.start(entry(suite=suites(1))).landed(1)
    engine.reaches("running")
    faults.title_delay = 0
    wait_until(lambda: engine.job(0).conclusion == "cancelled")
    second.finish("success")
    assert_each_ran_once(engine, 1)


def test_a_run_that_is_listed_without_its_title_gets_longer_than_settle_time(make_engine):
    engine = make_engine(TWO, settle_time=2)
    engine.lab.github.faults.title_delay = 600
    engine.lab.github.faults.fail_next_dispatch(500, "Server Error", makes_run=True)
    engine.start(entry(suite=suites(1))).job()
    wait_until(lambda: engine.run().current.unseen_for.elapsed > 2)
    engine.lab.github.faults.title_delay = 0
    assert_each_ran_once(engine, 1)


def test_a_list_that_fails_is_told_and_tried_with_smaller_pages(make_engine):
    engine = make_engine()
    faults = engine.lab.github.faults
    faults.old_enterprise_server, faults.failing_urls = True, "&page="
    engine.start(entry(suite=suites(1))).alert("run 1 has had only errors")
    faults.failing_urls = "per_page=100"
    assert_each_ran_once(engine, 1)


def test_a_run_that_cannot_be_read_is_told_and_can_be_cancelled(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD})
    engine.lab.github.faults.failing_urls = r"/runs/\d+$"
    engine.start(entry()).alert("GitHub answered 502; `hfr cancel 1`")
    operating.cancel(engine.context, [1])
    assert (engine.finish()[0].conclusion, engine.job().conclusion) == ("gha_failure", "cancelled")


def test_a_dispatch_that_keeps_failing_is_told(make_engine):
    engine = make_engine(settle_time=0.2)
    for _ in range(100):
        engine.lab.github.faults.fail_next_dispatch()
    engine.start(entry(suite=suites(1))).alert("dispatches that got an error and made no run")
    engine.lab.github.faults.dispatch_failures.clear()
    assert_each_ran_once(engine, 1)


def test_an_outage_starts_nothing_and_counts_against_nothing(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}, max_gha_retries=0).start(entry(suite=suites(2)))
    first = engine.landed()
    engine.lab.github.faults.outage, engine.lab.jobs.fate = True, Fate.PASSES
    assert not engine.alert("GitHub answered 503").needs_person
    first.finish("success")
    engine.pass_ticks(12)
    assert [run.state for run in engine.runs()] == ["running", "queued"]
    engine.lab.github.faults.outage = False
    assert_each_ran_once(engine, 2)


@pytest.mark.parametrize(("secondary", "status"), [(False, 403), (True, 429)])
def test_a_rate_limit_is_waited_out_by_everybody(make_engine, secondary, status):
    engine = make_engine(TWO, lab={"fate": Fate.HELD}).start(entry(suite=suites(4)))
    jobs = [engine.landed(0), engine.landed(1)]
    engine.lab.jobs.fate = Fate.PASSES
    engine.lab.github.faults.rate_limit(3, secondary=secondary, status=status)
    engine.alert("rate limit")
    engine.pass_ticks(2)
    already_on_their_way = engine.lab.github.calls_during_back_off
    for job in jobs:
        job.finish("success")
    assert_each_ran_once(engine, 4)
    assert engine.lab.github.calls_during_back_off == already_on_their_way <= 2


def test_a_refused_token_pauses_until_its_file_is_replaced(make_engine, monkeypatch):
    engine = make_engine()
    token_file = engine.site.folder / "token"
    token_file.write_text(engine.lab.github.token)
    monkeypatch.setenv("GITHUB_PAT_FILE", str(token_file))
    engine.submit(entry(suite=suites(2)))
    new_token = engine.lab.github.replace_token()
    assert engine.start().alert("GITHUB_PAT_FILE").needs_person
    token_file.write_text(f"{new_token}\n")
    assert_each_ran_once(engine, 2)


def test_a_renamed_repository_is_followed(make_engine):
    engine = make_engine().start(entry(suite=suites(2)))
    engine.job()
    engine.lab.github.rename("acme/renamed")
    assert_each_ran_once(engine, 2)


def test_a_deleted_run_fails_and_its_reservation_is_removed(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}, sleep_interval=0.5, require_results=False)
    job = engine.start(entry()).landed()
    engine.lab.github.faults.outage = True
    job.kill("failure")
    job.delete()
    engine.lab.github.faults.outage = False
    [run] = engine.finish()
    assert (run.conclusion, run.verdict, engine.lab.machines[0].reserved) == ("gha_failure", "Error", False)


@pytest.mark.parametrize(
    ("fate", "conclusion"),
    [(Fate.PASSES, "cancelled"), (Fate.IGNORES_CANCEL, "cancelled"), (Fate.UNCANCELLABLE, "gha_failure")],
)
def test_a_run_that_never_reaches_a_testbed_ends_and_frees_its_claim(make_engine, fate, conclusion):
    engine = make_engine(max_waiting_time=0.03, re_run_canceled=False)
    engine.lab.jobs.script(Fate.NEVER_RESERVES | fate)
    assert [run.conclusion for run in engine.start(entry(suite=suites(2))).finish()] == [conclusion, "success"]


def test_an_unknown_status_and_conclusion_give_the_error_verdict(make_engine):
    engine = make_engine(lab={"fate": Fate.ODD}, VerdictOnError="Inconclusive")
    assert [(run.conclusion, run.verdict) for run in engine.start(entry()).finish()] == [("success", "Inconclusive")]


def test_refused_inputs_fail_that_run_alone_with_githubs_message(make_engine):
    engine = make_engine(nr_of_re_runs=0)
    engine.lab.github.faults.fail_next_dispatch(422, "Required input 'new' not provided")
    failed, passed = engine.start(entry(suite=suites(2))).finish()
    assert (failed.conclusion, passed.conclusion) == ("gha_failure", "success")
    assert "Required input 'new'" in failed.history[-1].reason


@pytest.mark.parametrize(("field", "broken"), [("enabled", False), ("refs", ())])
def test_a_broken_workflow_pauses_dispatch_and_drains_nothing(make_engine, field, broken):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    workflow = engine.lab.github.workflows["perf.yml"]
    sound = getattr(workflow, field)
    setattr(workflow, field, broken)
    assert engine.start().alert("perf@master cannot be dispatched").needs_person
    setattr(workflow, field, sound)
    assert_each_ran_once(engine, 2)


def test_three_accepted_dispatches_that_cannot_be_found_pause_until_resumed(make_engine):
    engine = make_engine([("2n-icx",)] * 3, lab={"fate": Fate.HELD})
    engine.lab.github.faults.old_enterprise_server, engine.lab.github.faults.title_delay = True, 600
    engine.start(entry(suite=suites(4))).alert("3 dispatches in a row")
    engine.lab.jobs.fate = Fate.PASSES
    for index in range(3):
        engine.landed(index).finish("success")
    engine.pass_ticks(4)
    assert len(engine.lab.jobs.dispatched) == 3
    engine.lab.github.faults.title_delay = 0
    pausing.resume(engine.context)
    assert [run.conclusion for run in engine.finish()] == ["gha_failure"] * 3 + ["success"]


@pytest.mark.parametrize("id_input", ["my_run_id", "hfr_run_id"])
def test_the_id_input_is_found_even_if_the_workflow_file_cannot_be_read(make_engine, id_input):
    engine = make_engine(lab={"workflows": [Workflow("perf.yaml", id_input=id_input, readable=False)]})
    assert_each_ran_once(engine.start(entry(suite=suites(1))), 1)


def test_a_plan_submitted_during_an_outage_is_checked_before_its_first_dispatch(make_engine):
    engine = make_engine(lab={"workflows": [Workflow(title_shows_id=False)]})
    with pytest.raises(InputError, match="run-name"):
        engine.submit(entry())
    engine.lab.github.faults.outage = True
    engine.start(entry())
    engine.lab.github.faults.outage = False
    engine.alert("does not show the hfr_id")
    assert not engine.lab.jobs.dispatched


def test_writes_are_booked_one_interval_apart(make_engine):
    control = make_engine().store.control
    waits = [control.take_write_slot(1000) for _ in range(3)]
    assert [round(later - earlier, -2) for earlier, later in pairwise(waits)] == [1000, 1000]


def test_tasks_may_be_lost_late_or_delivered_twice(make_engine):
    engine, rng = make_engine([*TWO, ("2n-icx", "3n-icx")]), random.Random(1)
    engine.deliveries = lambda task: rng.choice([[], [0], [0, 0], [0.4], [0, 0.8]])
    engine.start(entry(suite=suites(9)[:7]), entry("3n-icx", suites(9)[7:]))
    assert_each_ran_once(engine, 9)
    assert not any(job.executor_wait for job in engine.lab.jobs)
