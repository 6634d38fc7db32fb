"""Jobs that are off their machine while GitHub still has them in progress.

Most have finished testing and are publishing, so their machine is refilled at once. Two kinds may not have: a job that
gave its machine back to try another, and one whose reservation vanished under it.
"""

from collections.abc import Callable

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.durations import SMALL_PART
from hfr_celery.core.forecast.usual_time import Experience, usual_time
from hfr_celery.core.lifecycle import actions, states
from hfr_celery.core.lifecycle.results import OUTLASTING
from hfr_celery.core.model.attempts import Absence, AbsenceKind, Attempt, Stop, StopKind
from hfr_celery.core.model.machines import Machine, OwnFiles
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.placement.capacity import Capacity

_PASSED_OVER = 2  # settle times for which a machine stays free before a job is taken not to be looking for one
# Settle times for which a job may go on beside somebody else's reservation, since it may only be publishing. That is
# likely for a job that reserves for itself, and so always releases; few jobs release a testbed that they were given.
_BESIDE_ANOTHER, _BESIDE_ANOTHER_IF_ASSIGNED = 6, 1


def notice(run: Run, experience_of: Callable[[Spec], Experience], conditions: Conditions) -> None:
    attempt, now = run.attempts[-1], conditions.now
    if attempt.absence or attempt.released_at is None or not attempt.stays:
        return
    stay = attempt.stays[-1]
    if not stay.end_seen:
        attempt.absence = Absence(AbsenceKind.MAY_BE_TESTING)
    elif stay.seconds is not None and stay.seconds < _shortest_test(run, experience_of(run.spec), conditions):
        attempt.absence = Absence(AbsenceKind.MAY_BE_LOOKING)
        states.note(run, now, f"it left {attempt.testbed} early, and counts as on its way until it ends", attempt)
    else:
        return
    actions.hurry(attempt, now)


def reserve_capacity(run: Run, capacity: Capacity, conditions: Conditions) -> None:
    """Take out of `capacity` whatever this running job may still need."""
    attempt, node = run.attempts[-1], run.spec.node
    for stay in attempt.stays:
        if stay.until is None:  # its release is newer than this pass, and the next pass will judge it
            capacity.set_aside(stay.machine)
    if not (absence := attempt.absence):
        return
    if absence.kind is AbsenceKind.MAY_BE_LOOKING:
        is_passing_over = any(capacity.unclaimed(node))
        absence.passed_over_since = (absence.passed_over_since or conditions.now) if is_passing_over else None
        # Only GitHub's word that the job has gone on counts, not the time in which it could not be read.
        passed_over_for = attempt.read_after - (absence.passed_over_since or conditions.now)
        if passed_over_for < _PASSED_OVER * conditions.policy.settle_time:
            capacity.expect_job(node)
            return
        absence.kind = AbsenceKind.MAY_BE_TESTING
    if attempt.machine and not attempt.claim and attempt.machine in capacity.unclaimed(node):
        attempt.claim = attempt.machine
        actions.hurry(attempt, conditions.now)
        states.note(run, conditions.now, f"its reservation is gone; HFR keeps {attempt.testbed} until it ends", attempt)
    if attempt.claim:
        capacity.set_aside(attempt.claim)


def give_way(run: Run, machine: Machine, own_files: OwnFiles, conditions: Conditions) -> None:
    """Cancel and repeat a job whose machine somebody else has taken. Two on one machine spoil each other's tests."""
    attempt, other = run.attempts[-1], machine.reservation if machine.problem is None else None
    if not (other and attempt.github and attempt.absence and attempt.absence.kind is AbsenceKind.MAY_BE_TESTING):
        return
    if other.github_id == attempt.github.id or {own_files.run(attempt.hfr_id), own_files.hold} & set(other.files):
        return
    patience = _BESIDE_ANOTHER_IF_ASSIGNED if run.spec.is_placed else _BESIDE_ANOTHER
    if not attempt.trouble and attempt.read_after - other.since >= patience * conditions.policy.settle_time:
        reason = f"somebody else has reserved {attempt.testbed} while its job is still going"
        attempt.stop = attempt.stop or Stop(StopKind.MACHINE_LOST, reason, rerun=True)


def still_in_progress(attempt: Attempt) -> None:
    """For a job that GitHub has just shown in progress. Only a real reservation keeps other jobs off its machine."""
    attempt.reserves = attempt.reserves or bool(attempt.absence and attempt.claim)


def _shortest_test(run: Run, experience: Experience, conditions: Conditions) -> float:
    usual = usual_time(run.spec, experience)
    if not usual.is_guess:
        return SMALL_PART * usual.seconds
    given_back = [stay.seconds or 0.0 for stay in run.attempts[-1].stays[:-1]]
    assumed = usual.seconds if experience.of_node else max(usual.seconds, conditions.policy.settle_time)
    return max(SMALL_PART * assumed, OUTLASTING * max(given_back, default=0.0))
