"""Whether an attempt has a result, and what becomes of its run if it has none. In doubt, it has one."""

from collections.abc import Iterable

from hfr_celery.core import phrases
from hfr_celery.core.forecast.durations import SMALL_PART
from hfr_celery.core.forecast.usual_time import UsualTime
from hfr_celery.core.lifecycle import states
from hfr_celery.core.lifecycle.timing import tested_at_most
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.collection import Collected
from hfr_celery.core.model.job_endings import Interruption
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.no_results import Cause, NoResult
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.verdicts import Verdict

_SET_UP, _SET_UP_PART = 10 * 60, 0.15  # the most that is allowed for it, in seconds and of the usual time
_SOONEST_STAY = 1  # seconds in which no job comes and goes; a first dispatch can be that far ahead of a login
OUTLASTING = 2  # a run has outlasted a failure once it has tested for so many times as long


def is_in_question(run: Run, attempt: Attempt) -> bool:
    """The attempt failed or left no tests, and nothing has yet settled whether it has a result."""
    if attempt.no_result or attempt.ended_at is None or attempt.verdict is Verdict.CANCEL:
        return False
    if attempt.collection and attempt.collection.state is Collected.READ:
        return False
    if _left_no_tests(run, attempt):
        return True
    if attempt.github:
        return attempt.github.conclusion in ("failure", "startup_failure")
    return StageName.EXPERIMENT in attempt.stages and attempt.overall_verdict.is_bad


def missed_every_testbed(attempt: Attempt, machines: Iterable[Machine]) -> bool:
    """HFR saw each machine of the node for all of the attempt's time, and its job was on none."""
    sent_at, machines = attempt.sent_at, list(machines)
    if sent_at is None or attempt.stays or attempt.machine or not machines:
        return False
    return all(machine.problem is None and machine.since <= sent_at + _SOONEST_STAY for machine in machines)


def longest_quick_failure(usual: float, *, with_set_up: bool) -> float:
    """On an assigned testbed, HFR cannot tell a job's tests from its set-up, which even the quickest failure has."""
    return SMALL_PART * usual + (min(_SET_UP_PART * usual, _SET_UP) if with_set_up else 0)


def judge(run: Run, attempt: Attempt, usual: UsualTime, missed_testbeds: bool, now: float) -> None:
    """For an attempt that `is_in_question`. One that is left with a result on a guess is judged again later."""
    lasted = tested_at_most(attempt)
    if attempt.github and attempt.github.conclusion == "startup_failure":
        record(run, attempt, Cause.NOT_STARTED, "GitHub could not start it", now)
    elif _left_no_tests(run, attempt):
        record(run, attempt, Cause.NO_TESTS, "it left no test results", now)
    elif missed_testbeds:
        record(run, attempt, Cause.NO_TESTBED, "it failed without reaching a testbed", now)
    elif attempt.ending and attempt.ending.interruption is Interruption.RUNNER_LOST and _was_on_testbed(attempt):
        record(run, attempt, Cause.RUNNER_LOST, "its runner was lost in mid-test", now)
    elif lasted < longest_quick_failure(usual.seconds, with_set_up=attempt.reserved_at is not None):
        yardstick = "other runs take" if usual.is_guess else "it usually takes"
        reason = f"it failed within {phrases.span(lasted)}, where {yardstick} {phrases.span(usual.seconds)}"
        record(run, attempt, Cause.TOO_QUICK, reason, now)
    elif usual.is_guess and _only_gave_machines_back(attempt):
        record(run, attempt, Cause.TOO_QUICK, "it gave back every machine that it tried", now)
    attempt.is_doubtful = usual.is_guess and attempt.no_result is None


def record(run: Run, attempt: Attempt, cause: Cause, reason: str, now: float) -> None:
    """Say that an attempt has no result. Its assessment then decides whether the run is repeated."""
    if (ending := attempt.ending) and ending.job:
        reason += f" (job '{ending.job}'" + (f", step '{ending.step}')" if ending.step else ")")
    attempt.no_result, attempt.is_doubtful = NoResult(cause, reason), False
    states.note(run, now, f"no result: {reason}", attempt)


def excuse(run: Run, attempt: Attempt) -> None:
    """The fault was not the run's, so it gets back the re-run that this attempt has cost."""
    if attempt.no_result and not attempt.no_result.is_excused:
        attempt.no_result.is_excused = True
        if attempt is not run.deciding_attempt:
            run.re_runs = max(run.re_runs - 1, 0)


def to_repeat(run: Run) -> Attempt | None:
    """The attempt with which the run has finished, if it has no result and another try may get one."""
    attempt = run.deciding_attempt
    if not (run.state is State.FINISHED and attempt and attempt.no_result and attempt.no_result.cause.may_pass):
        return None
    return None if run.excluded or run.dropped or (attempt.stop and attempt.stop.is_for_good) else attempt


def repeat_if_due(run: Run, policy: Policy, now: float) -> None:
    """Queue a finished run again if it has no result, and either a re-run or an excuse."""
    if not (attempt := to_repeat(run)) or not attempt.no_result:
        return
    if attempt.no_result.is_excused:
        states.requeue(run, now, "it is to run again, which uses up no re-run")
    elif states.has_re_run(run, policy) and attempt.verdict is not Verdict.CANCEL:  # `cancel` has decided those
        states.use_re_run(run, policy, now)


def _was_on_testbed(attempt: Attempt) -> bool:
    """Or on its slot, to its end. A job that had released its machine had finished testing."""
    return attempt.released_at is None and (attempt.running_since is not None or attempt.reserved_at is not None)


def _left_no_tests(run: Run, attempt: Attempt) -> bool:
    is_promised = run.spec.results is not None and run.spec.results.is_named
    return is_promised and attempt.collection is not None and attempt.collection.state is Collected.NONE_LEFT


def _only_gave_machines_back(attempt: Attempt) -> bool:
    """The job came back again and again, and its last stay was no longer than those that it gave up."""
    seconds = [stay.seconds for stay in attempt.stays if stay.seconds is not None]
    return len(seconds) == len(attempt.stays) > 2 and seconds[-1] <= OUTLASTING * max(seconds[:-1])
