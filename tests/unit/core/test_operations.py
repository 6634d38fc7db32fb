"""An operator's change applies once, and the views say what it has come to."""

import pytest

from hfr_celery.cli.run_display import state_of
from hfr_celery.core.blocking import pauses
from hfr_celery.core.lifecycle import operations, stages
from hfr_celery.core.lifecycle.offers import offers, revision
from hfr_celery.core.model.attempts import Stage
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.views import run_view
from hfr_celery.core.selection import Selection
from hfr_celery.errors import InputError
from hfr_celery.service.commands.operating import check_attempt
from hfr_celery.service.queries import waiting
from hfr_celery.service.queries.endings import ending
from tests.unit.core.test_transitions import DOWN, conditions, queued, report, running, started


def with_after_steps():
    run = running()
    run.spec.stages = (StageName.AFTER,)
    return run


def test_the_after_steps_of_a_cancelled_attempt_are_its_cleanup():
    run = with_after_steps()
    operations.cancel(run, conditions(2))
    told = len(run.history)
    assert operations.cancel(run, conditions(3))
    assert len(run.history) == told
    report(run, conditions(4), conclusion="cancelled")
    stages.take(run, "worker", 5)
    operations.cancel(run, conditions(6))
    assert stages.cancels_for(run, "worker") == 0
    assert offers(run) == ["stop_cleanup", "retry"]
    assert operations.stop_cleanup(run, conditions(7))
    assert stages.cancels_for(run, "worker") == 2


def test_a_cleanup_cannot_be_stopped_before_a_cancel():
    run = with_after_steps()
    report(run, conditions(4), conclusion="success")
    assert not operations.stop_cleanup(run, conditions(5))
    assert offers(run) == ["cancel", "retry"]


def test_the_revision_changes_with_every_turn_and_not_with_progress():
    run = running()
    seen = [revision(run)]
    assert revision(queued()) == revision(started()) == seen[0]
    for turn in (
        lambda: operations.cancel(run, conditions(2), rerun=True),
        lambda: report(run, conditions(3), conclusion="cancelled"),
        lambda: operations.cancel(run, conditions(4)),
        lambda: operations.retry(run, conditions(5)),
    ):
        turn()
        seen.append(revision(run))
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize("reference", ["0000000001", "7"])
def test_a_cancel_by_an_attempts_id_does_not_reach_the_next_attempt(reference):
    run = running()
    check_attempt(run, reference)
    operations.cancel(run, conditions(2), rerun=True)
    report(run, conditions(3), conclusion="cancelled")
    check_attempt(run, "1")
    with pytest.raises(InputError, match="has ended"):
        check_attempt(run, reference)


def test_a_node_that_is_resumed_under_a_pause_of_all_goes_on_alone():
    at = conditions(0)
    pauses.pause(at)
    assert [block.scope for block in pauses.resume(at, ["2n"])] == ["pause:2n"]
    assert pauses.resume(at, ["2n"]) == []
    assert [at.start_block(node, "perf") is None for node in ("2n", "3n", "")] == [True, False, False]
    pauses.pause(at)
    assert at.start_block("2n", "perf")


def test_a_run_that_is_under_way_is_not_listed_as_failed_nor_said_to_wait_for_dispatch():
    run = running()
    run.current.sent_at = 0.5
    run.current.stages[StageName.BEFORE] = Stage(0, ended_at=1, verdict=Verdict.FAIL)
    assert not Selection(verdicts=[Verdict.FAIL]).matches(run)
    assert waiting.of_active(run, conditions(2, DOWN)).startswith("its tests to end")


def test_only_a_run_that_its_pause_holds_back_is_shown_as_paused():
    runs = [queued(), running()]
    assert all(operations.set_paused(run, conditions(2), paused=True) for run in runs)
    assert [state_of(run_view(run, "")) for run in runs] == ["queued (paused)", "running"]


def test_a_finished_run_says_why_it_has_not_passed_and_links_to_its_log():
    failed, cancelled = running(), running()
    failed.spec.name = "soak #2?"
    report(failed, conditions(3), conclusion="failure")
    assert ending(failed, []) == "GitHub reports failure."
    assert run_view(failed, "https://logs").log_url == "https://logs/soak%20%232%3F/7"
    operations.cancel(cancelled, conditions(2), why="bad NIC")
    report(cancelled, conditions(3), conclusion="cancelled")
    assert "bad NIC" in ending(cancelled, [])
