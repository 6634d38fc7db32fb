import itertools

import pytest

from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions
from hfr_celery.core.forecast.usual_time import UsualTime
from hfr_celery.core.lifecycle import actions, dispatching, following, operations, results, states
from hfr_celery.core.lifecycle.actions import Call
from hfr_celery.core.model.attempts import WorkflowRun
from hfr_celery.core.model.job_endings import Interruption, JobEnding
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.lab import Testbed as Bed
from hfr_celery.core.model.machines import Machine, Problem
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Conclusion, Run, State
from hfr_celery.core.model.specs import Spec, StageName
from hfr_celery.core.model.stays import Stay
from hfr_celery.core.model.verdicts import Verdict

OUTAGE, PAUSE = BlockKind.OUTAGE, BlockKind.PAUSE
LAB = Lab([Bed("tb1", "2n", "host", 1), Bed("tb2", "2n", "host", 2)])
DOWN = {OUTAGE: Block(OUTAGE, "down", 0)}


def conditions(now, blocks=None, recovered_at=0, **policy):
    return Conditions(now, Policy(**{"slots": {"cloud": 1}} | policy), dict(blocks or {}), now, recovered_at, LAB)


def queued(node="2n"):
    return Run(1, Spec(node, "name", "perf", "master"), 5)


def send(run, hfr_id="0000000001", now=0):
    states.start(run, hfr_id, now, "host:1", "tb1")
    run.current.sent_at = now
    return run


def started(run=None, hfr_id="0000000001"):
    run = send(run or queued(), hfr_id)
    dispatching.accepted(run, run.current, WorkflowRun(7), conditions(0))
    return run


def running():
    run = started()
    following.record_stays(run, run.current, [Stay("host:2", 1)], conditions(1))
    return run


def report(run, conditions, status="completed", conclusion=None):
    following.reported(run, run.attempts[-1], WorkflowRun(7, status=status, conclusion=conclusion), "", conditions)


def moves(run):
    return [f"{event.source}>{event.target}" for event in run.history if event.source != event.target]


def taken_for_lost():
    run = send(queued())
    for now in (0, 300):
        dispatching.not_found(run, run.current, conditions(now))
    return run


@pytest.mark.parametrize(("source", "target"), sorted(set(itertools.product(State, State)) - states.TRANSITIONS))
def test_an_unlisted_transition_is_refused(source, target):
    with pytest.raises(states.IllegalTransitionError):
        states.move(Run(1, Spec("2n", "name"), 5, source), target, 0, "test")


def test_a_started_run_claims_its_machine_and_is_due_for_one_dispatch():
    run = queued()
    states.start(run, "0000000001", 0, "host:1", "tb1")
    assert (moves(run), run.current.claim) == (["queued>started"], "host:1")
    assert actions.next_action(run, conditions(0)).call is Call.DISPATCH
    run.current.sent_at = 0
    assert actions.next_action(run, conditions(10**6)) is None


def test_a_run_seen_on_another_testbed_is_running_there_and_gives_up_its_claim():
    run = running()
    assert (moves(run)[-1], run.current.testbed, run.current.claim) == ("started>running", "tb2", None)


@pytest.mark.parametrize(("node", "state"), [("cloud", State.RUNNING), ("2n", State.STARTED)])
def test_in_progress_means_running_only_on_a_slot(node, state):
    run = started(queued(node))
    report(run, conditions(5), "in_progress")
    assert run.state is state


@pytest.mark.parametrize("make", [started, running])
@pytest.mark.parametrize(
    ("conclusion", "verdict"),
    [
        *[
            ("success", "Pass"),
            ("failure", "Fail"),
            ("timed_out", "Error"),
            ("never heard of", "Error"),
            (None, "Error"),
        ],
        *[(name, "Inconclusive") for name in ("neutral", "skipped", "stale", "action_required")],
    ],
)
def test_a_completed_run_finishes_with_its_conclusions_verdict(make, conclusion, verdict):
    run = make()
    report(run, conditions(9), conclusion=conclusion)
    assert (run.state, run.conclusion, run.verdict, run.nr_of_runs) == ("finished", "success", verdict, 1)
    assert run.deciding_attempt.testbed == ("tb2" if make is running else "")


@pytest.mark.parametrize("make", [started, running])
def test_a_cancelled_run_finishes_when_re_runs_are_off(make):
    run = make()
    source = run.state
    report(run, conditions(9), conclusion="cancelled")
    assert moves(run)[-2:] == [f"{source}>canceled", "canceled>finished"]
    assert (run.conclusion, run.verdict) == (Conclusion.CANCELLED, Verdict.CANCEL)


def test_a_cancelled_run_goes_to_the_front_of_its_priority_until_its_re_runs_are_used_up():
    run = Run(9, Spec("2n", "name", "perf", "master"), 5)
    for attempt in range(3):
        assert run.state is State.QUEUED
        report(started(run, str(attempt)), conditions(9, re_run_canceled=True, max_re_runs=2), conclusion="cancelled")
    assert Run(1, run.spec, 4).rank < run.rank < Run(1, run.spec, 5).rank
    assert (moves(run).count("canceled>queued"), run.state, run.nr_of_runs) == (2, State.FINISHED, 3)


@pytest.mark.parametrize(("rerun", "state"), [(False, State.FINISHED), (True, State.QUEUED)])
def test_the_operators_cancel_changes_no_state_until_github_reports_it_and_overrides_the_settings(rerun, state):
    run = running()
    operations.cancel(run, conditions(2), rerun=rerun)
    assert (run.state, actions.next_action(run, conditions(2)).call) == (State.RUNNING, Call.CANCEL)
    report(run, conditions(9, re_run_canceled=not rerun), conclusion="cancelled")
    assert run.state is state


def test_a_queued_run_is_cancelled_at_once_and_can_be_retried():
    run = queued()
    operations.cancel(run, conditions(0))
    assert (run.verdict, run.nr_of_runs) == (Verdict.CANCEL, 0)
    operations.retry(run, conditions(1))
    assert moves(run) == ["queued>canceled", "canceled>finished", "finished>queued"]
    assert run.verdict is Verdict.NOT_SET


def test_a_dispatch_that_made_no_run_counts_as_no_attempt():
    run = taken_for_lost()
    assert (moves(run)[-1], run.nr_of_runs, run.attempts) == ("started>queued", 0, [])


def test_an_outage_does_not_count_toward_taking_a_dispatch_for_lost():
    run = send(queued())
    dispatching.not_found(run, run.current, conditions(0))
    dispatching.not_found(run, run.current, conditions(5000, recovered_at=4900))
    assert run.state is State.STARTED
    dispatching.not_found(run, run.current, conditions(5200, recovered_at=4900))
    assert run.state is State.QUEUED


def test_an_accepted_dispatch_that_is_never_found_is_not_sent_again():
    run = send(queued())
    dispatching.accepted(run, run.current, None, conditions(0))
    for now in (0, 300):
        dispatching.not_found(run, run.attempts[-1], conditions(now, verdict_on_error=Verdict.FAIL))
    assert (run.state, run.conclusion, run.verdict) == ("finished", "gha_failure", "Fail")


def test_a_lost_dispatch_that_turns_up_before_the_next_is_followed():
    run = taken_for_lost()
    dispatching.found(run, run.strays[0], conditions(400), WorkflowRun(7, status="queued"))
    assert (run.state, run.current.hfr_id, run.strays) == (State.STARTED, "0000000001", [])


def test_a_lost_dispatch_that_turns_up_behind_the_next_is_cancelled():
    run = started(taken_for_lost(), "0000000002")
    following.record_stays(run, run.current, [Stay("host:1", 350)], conditions(350))
    dispatching.found(run, run.strays[0], conditions(400), WorkflowRun(6, status="queued"))
    run.current.read_after = 400
    action = actions.next_action(run, conditions(400))
    assert (action.call, action.attempt.hfr_id, run.current.hfr_id) == (Call.CANCEL, "0000000001", "0000000002")


def test_denials_count_only_after_settle_time_and_in_a_row():
    run = running()
    for now in (10, 20, 30, 40, 50, 310, 320, 330):
        following.denied(run, run.current, conditions(now))
    assert run.current.denials == 3
    report(run, conditions(340), "in_progress")
    for now in (350, 360, 370, 380):
        assert run.state is State.RUNNING
        following.denied(run, run.current, conditions(now))
    assert (moves(run)[-1], run.conclusion) == ("running>finished", Conclusion.GHA_FAILURE)


def test_a_job_that_lands_before_its_cancel_for_waiting_has_left_is_spared():
    run = started()
    actions.check_timers(run, conditions(61, max_waiting_time=60), lambda node: [])
    following.record_stays(run, run.current, [Stay("host:1", 62)], conditions(62))
    assert (run.state, run.current.stop) == (State.RUNNING, None)


def test_landing_does_not_undo_the_operators_cancel():
    run = started()
    operations.cancel(run, conditions(1))
    following.record_stays(run, run.current, [Stay("host:1", 2)], conditions(2))
    assert actions.next_action(run, conditions(2)).call is Call.CANCEL


@pytest.mark.parametrize(
    ("block", "state"),
    [(Block(BlockKind.WORKFLOW, "why", 0, subject="perf@master"), State.QUEUED), (DOWN[OUTAGE], State.STARTED)],
)
def test_a_run_past_its_before_steps_keeps_its_machine_only_while_no_other_job_could_start(block, state):
    run = Run(1, Spec("2n", "name", "perf", "master", stages=(StageName.BEFORE,)), 5)
    states.start(run, "0000000001", 0, "host:1", "tb1")
    run.current.stages[StageName.BEFORE].ended_at = 1
    actions.check_timers(run, conditions(2, {block.scope: block}), lambda node: [])
    assert run.state is state


def test_a_run_without_a_testbed_is_cancelled_then_force_cancelled_then_given_up():
    run = started()
    actions.check_timers(run, conditions(61, max_waiting_time=60), lambda node: [])
    for now, forcing in ((61, False), (361, True)):
        assert (actions.next_action(run, conditions(now)).call, run.current.stop.forcing) == (Call.CANCEL, forcing)
        following.cancel_answered(run, run.current, forcing, True, now)
        report(run, conditions(now + 299), "in_progress")
        assert actions.next_action(run, conditions(now + 299)) is None
        report(run, conditions(now + 300), "in_progress")
    assert (run.state, run.conclusion, run.deciding_attempt.is_dead) == (State.FINISHED, Conclusion.GHA_FAILURE, False)


@pytest.mark.parametrize(
    ("machine", "blocks", "is_cancelled"),
    [
        (Machine(0), {}, True),
        (Machine(-5, Problem.UNREACHABLE, lost_at=-5), {}, True),
        (Machine(5, Problem.UNREACHABLE, lost_at=5), {}, False),
        (Machine(50, lost_at=5), {}, False),
        (Machine(0), DOWN, False),
    ],
    ids=["in sight", "lost before the start", "lost since", "back lately", "outage"],
)
def test_the_waiting_clock_stops_while_the_job_could_be_out_of_sight(machine, blocks, is_cancelled):
    run = started()
    actions.check_timers(run, conditions(100, blocks, max_waiting_time=60), lambda node: [machine])
    assert (run.current.stop is not None) == is_cancelled


@pytest.mark.parametrize("blocks", [DOWN, {PAUSE: Block(PAUSE, "paused", 0)}])
def test_a_claimed_run_that_cannot_be_sent_frees_its_machine(blocks):
    run = queued()
    states.start(run, "0000000001", 0, "host:1", "tb1")
    assert actions.next_action(run, conditions(1, blocks)) is None
    actions.check_timers(run, conditions(1, blocks), lambda node: [])
    assert (run.state, run.attempts) == (State.QUEUED, [])


def test_hurrying_a_run_again_never_puts_off_the_read_for_which_a_timer_is_set():
    attempt = started().current
    actions.hurry(attempt, 100)
    due_at = actions.next_hurried_read(attempt)
    actions.hurry(attempt, (100 + due_at) / 2)
    assert actions.next_hurried_read(attempt) == pytest.approx(due_at)


@pytest.mark.parametrize("has_released", [False, True])
@pytest.mark.parametrize(("node", "testbed_input"), [("cloud", ""), ("2n", "testbed")])
def test_a_runner_lost_late_on_a_slot_or_an_assigned_testbed_gives_no_result(node, testbed_input, has_released):
    run = started(Run(1, Spec(node, "name", "perf", "master", testbed_input=testbed_input), 5))
    attempt, hours = run.current, 3 * 3600
    following.reported(run, attempt, WorkflowRun(7, status="in_progress"), "", conditions(60))
    attempt.released_at = hours if has_released else None
    attempt.ending = JobEnding(interruption=Interruption.RUNNER_LOST, annotated=True)
    following.reported(run, attempt, WorkflowRun(7, status="completed", conclusion="failure"), "", conditions(hours))
    results.judge(run, attempt, UsualTime(hours, is_guess=False), False, hours)
    assert (attempt.no_result and attempt.no_result.cause) == (None if has_released else "runner_lost")


@pytest.mark.parametrize(("seen_after", "is_sure"), [(-60, True), (0.2, True), (60, False)])
def test_a_login_that_is_just_behind_a_dispatch_hides_no_stay(seen_after, is_sure):
    run = queued()
    states.start(run, "0000000001", 1000)
    run.current.sent_at = 1000
    assert results.missed_every_testbed(run.current, [Machine(0), Machine(1000 + seen_after)]) is is_sure
