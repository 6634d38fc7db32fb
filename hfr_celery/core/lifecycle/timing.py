"""How long an attempt has tested: exactly, at least, or at most, as far as HFR can tell."""

from datetime import datetime

from msgspec.structs import replace

from hfr_celery.core.model.attempts import AbsenceKind, Attempt, WorkflowRun
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.stays import Stay

_GITHUB_ROUNDING = 1  # its times are whole seconds
LONGEST_SET_UP = 30 * 60  # a job that takes longer to reach its testbed has been waiting for something


def began_testing_at(attempt: Attempt) -> float | None:
    """When the attempt was seen to reach the testbed that it is on, or was last on."""
    if stage := attempt.stages.get(StageName.EXPERIMENT):
        return stage.taken_at
    return attempt.stays[-1].since if attempt.stays else attempt.running_since


def tested_at_least(attempt: Attempt, now: float) -> float:
    """For an attempt that is under way. On a slot, only GitHub's last report shows that it is still going."""
    if (began := began_testing_at(attempt)) is None:
        return 0.0
    until = attempt.read_after if attempt.github and not attempt.stays else attempt.released_at or now
    return max(until - began, 0.0)


def tested_for(attempt: Attempt) -> float | None:
    """For an attempt that has ended. What HFR did not see is taken from GitHub's times, which include the set-up."""
    if stage := attempt.stages.get(StageName.EXPERIMENT):
        return stage.ended_at - stage.taken_at if stage.ended_at is not None and stage.taken_at is not None else None
    if attempt.reserved_at is not None and attempt.github:
        return tested_at_most(attempt)
    stays = _stays_as_tested(attempt)
    seen = [stay.seconds for stay in stays]
    if seen and None not in seen:
        return max(filter(None, seen), default=0.0)
    reported, last = _on_github(attempt.github), next(reversed(stays), None)
    if reported is None or last is None or not last.start_seen:
        return reported
    if last.seconds is not None:
        return last.seconds
    return _after_landing(attempt, last, reported)


def set_up_for(attempt: Attempt) -> float:
    """How long its machine was kept for it before it began testing. What cannot be told from waiting is left out."""
    before = attempt.stages.get(StageName.BEFORE)
    steps = before.ended_at - before.taken_at if before and before.ended_at and before.taken_at else 0.0
    if attempt.queued_until is not None:
        return steps + min(attempt.queued_until - (attempt.sent_at or attempt.started_at), LONGEST_SET_UP)
    if attempt.lost_claim or len(attempt.stays) != 1 or not attempt.stays[0].start_seen:
        return steps
    way = attempt.stays[0].since - (attempt.sent_at or attempt.started_at)
    return steps + (way if 0 < way <= LONGEST_SET_UP else 0.0)


def tested_at_most(attempt: Attempt) -> float:
    """For an attempt that has ended."""
    start, end = attempt.sent_at or attempt.started_at, attempt.ended_at or attempt.started_at
    if attempt.github is None:
        return tested_for(attempt) or end - start
    if attempt.reserved_at is not None:  # it had its testbed from the start, and perhaps waited for a runner
        start, end, seen_at = attempt.queued_until or start, attempt.released_at or end, attempt.running_since
        start = seen_at if seen_at is not None and seen_at - start <= _GITHUB_ROUNDING else start
    stays = _stays_as_tested(attempt)
    spans = [
        (stay.until or end if stay.end_seen else end) - (stay.since if stay.start_seen else start) for stay in stays
    ]
    seen, reported = max(spans, default=end - start), _on_github(attempt.github)
    if reported is not None and stays and stays[0].start_seen and stays[-1].seconds is None:
        reported = _after_landing(attempt, stays[0], reported)
    return seen if reported is None else min(seen, reported + _GITHUB_ROUNDING)


def _after_landing(attempt: Attempt, stay: Stay, reported: float) -> float:
    """GitHub's time for the whole run, without its way to this stay."""
    return max(reported - max(stay.since - (attempt.sent_at or attempt.started_at), 0.0), 0.0)


def _stays_as_tested(attempt: Attempt) -> list[Stay]:
    """A job that has gone on without its reservation did not stop testing when that vanished."""
    if attempt.stays and attempt.absence and attempt.absence.kind is AbsenceKind.MAY_BE_TESTING:
        return [*attempt.stays[:-1], replace(attempt.stays[-1], end_seen=False)]
    return attempt.stays


def _on_github(run: WorkflowRun | None) -> float | None:
    if not (run and run.is_completed and run.updated_at and (started := run.created_at or run.run_started_at)):
        return None
    try:
        return max((datetime.fromisoformat(run.updated_at) - datetime.fromisoformat(started)).total_seconds(), 0)
    except (ValueError, TypeError):
        return None
