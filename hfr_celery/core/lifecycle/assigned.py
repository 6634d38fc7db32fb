"""Runs on an assigned testbed: HFR reserves the machine, names it in the dispatch, and keeps it until the run ends."""

from hfr_celery.core.lifecycle import states
from hfr_celery.core.model.attempts import Absence, AbsenceKind, Attempt, Stage, Stop, StopKind
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import StageName

PATIENCE = 2  # settle times for which a run is sought; one that turned up later would find its machine gone
_LONGEST_JOB = 24 * 3600  # assumed where the workflow's own time limit is unknown
_READ_TIME = 2  # seconds; a read that ended this long after a change on the machine began after it


def reserved(run: Run, attempt: Attempt, now: float) -> None:
    """HFR's reservation is in place, so the `before` steps and the dispatch may follow."""
    attempt.machine, attempt.reserved_at = attempt.claim, now
    if StageName.BEFORE in run.spec.stages:
        attempt.stages[StageName.BEFORE] = Stage(now)
    states.note(run, now, f"reserved {attempt.testbed}", attempt)


def notice(run: Run, attempt: Attempt, machine: Machine, own_file: str, now: float) -> None:
    """Follows a reservation that has been in place. One that went in any other way, the watcher makes again."""
    reservation = machine.reservation
    if machine.problem is not None:
        return
    if reservation and own_file in reservation.files:
        attempt.absence = None
    elif run.may_release and machine.given_up == own_file:
        attempt.claim, attempt.released_at, attempt.absence = None, now, None
        states.note(run, now, f"its job has released {attempt.testbed}", attempt)
    elif reservation:
        _lost(run, attempt, reservation.since, now)


def keeps_machine(attempt: Attempt, out_of_touch_for: float) -> bool:
    """A job that HFR can neither find nor stop may still be on its machine, until GitHub's time limit has ended it."""
    limit = attempt.github_time_limit or _LONGEST_JOB
    return attempt.reserved_at is not None and attempt.claim is not None and out_of_touch_for < limit


def is_kept_in_doubt(attempt: Attempt, policy: Policy) -> bool:
    """HFR cannot find its run or cannot stop it, so only a person can tell whether the machine is still in use."""
    stop = attempt.stop
    is_unfound = attempt.needs_search and attempt.unseen_for.elapsed >= PATIENCE * policy.settle_time
    is_unfound |= attempt.denials > policy.max_denials
    is_unstoppable = stop and (stop.forbidden or (stop.forcing and stop.answered_for.elapsed >= policy.settle_time))
    return bool(attempt.reserved_at is not None and attempt.claim and (is_unfound or is_unstoppable))


def abandon(run: Run, policy: Policy, now: float) -> bool:
    """The operator says that no job is on its machine. The attempt then ends as any other would."""
    if not ((attempt := run.current) and is_kept_in_doubt(attempt, policy)):
        return False
    attempt.claim = None
    states.note(run, now, f"the operator has released {attempt.testbed}", attempt)
    return True


def _lost(run: Run, attempt: Attempt, since: float, now: float) -> None:
    """Somebody else has the machine. A job that may have begun is left to `absences.give_way`."""
    reason = f"somebody else has reserved {attempt.testbed}"
    is_waiting = run.state is State.STARTED and attempt.was_seen and attempt.read_after > since + _READ_TIME
    if attempt.sent_at is None or is_waiting:
        attempt.stop = attempt.stop or Stop(StopKind.MACHINE_LOST, reason, rerun=True)
    elif not attempt.absence:
        attempt.absence = Absence(AbsenceKind.MAY_BE_TESTING)
        states.note(run, now, f"{reason}, where its job may still be testing", attempt)
