"""When to look for an attempt's tests, and when to stop looking."""

from typing import NamedTuple

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import states
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.collection import Collected, Collection, Counts, Sources
from hfr_celery.core.model.runs import Run

_WAIT = 2  # settle times for which a file may be late
_PATIENCE = 12  # settle times for which fetching may fail
_BACK_OFF = 0.25  # of the time waited so far, until the next look


class Look(NamedTuple):
    """What one try at fetching and reading came to. Each text says what the matter is, or is empty."""

    counts: Counts | None = None
    absent: str = ""  # not there, by the word of whoever would have it
    unfetched: str = ""  # a later look may get it
    unreadable: str = ""
    can_change: bool = True  # what is absent or unreadable may yet be published


def due(run: Run, conditions: Conditions) -> Attempt | None:
    """An attempt whose tests are to be looked for now. Its `after` steps come first, since they may write them."""
    if run.spec.results and run.spec.results.artifact and conditions.github_block:
        return None
    for attempt in run.attempts:
        if (collection := attempt.collection) and collection.is_pending and not attempt.open_stages:
            last = collection.looked_at
            if last is None or (last < conditions.ticked_at and conditions.now - last >= _pause(collection)):
                return attempt
    return None


def looked(run: Run, attempt: Attempt, conditions: Conditions, look: Look) -> bool:
    """Returns whether the collection is settled."""
    if not (collection := attempt.collection) or not collection.is_pending:
        return True
    now, policy, sources = conditions.now, conditions.policy, run.spec.results or Sources()
    if look.unfetched and collection.looked_at is not None:
        # A longer gap is time in which HFR was stopped, or GitHub was down.
        collection.failing_for += min(now - collection.looked_at, _pause(collection) + policy.overdue_after)
    collection.looked_at = now
    collection.problem = "; ".join(filter(None, (look.unfetched, look.unreadable, look.absent)))
    if look.unfetched:
        if collection.failing_for < _PATIENCE * policy.settle_time:
            return False
    elif collection.problem and look.can_change:
        collection.absent_since = collection.absent_since or now
        if now - collection.absent_since < (_WAIT * policy.settle_time if sources.wait is None else sources.wait):
            return False
    _settle(run, attempt, collection, look, now)
    return True


def give_up(run: Run, now: float, reason: str) -> bool:
    """Returns whether any tests were still awaited."""
    awaited = [(a, a.collection) for a in run.attempts if a.collection and a.collection.is_pending]
    for attempt, collection in awaited:
        collection.problem = reason
        _settle(run, attempt, collection, Look(unfetched=reason), now)
    return bool(awaited)


def try_again(run: Run, conditions: Conditions) -> bool:
    """An operator's wish. Returns whether the run's tests had been given up."""
    if not (attempt := run.deciding_attempt) or not is_given_up(run):
        return False
    attempt.collection = Collection()
    states.note(run, conditions.now, "the operator asked to collect its tests again", attempt)
    return True


def is_given_up(run: Run) -> bool:
    attempt = run.deciding_attempt
    return bool(attempt and attempt.collection and attempt.collection.state is Collected.GIVEN_UP and not run.excluded)


def _pause(collection: Collection) -> float:
    absent_for = (collection.looked_at or 0) - collection.absent_since if collection.absent_since else 0
    return _BACK_OFF * max(collection.failing_for, absent_for)


def _settle(run: Run, attempt: Attempt, collection: Collection, look: Look, now: float) -> None:
    collection.counts = look.counts
    if look.counts:
        collection.state = Collected.READ
        attempt.no_result, attempt.is_doubtful = None, False  # as it may have been judged while they were given up
    else:
        collection.state = Collected.GIVEN_UP if look.unfetched or look.unreadable else Collected.NONE_LEFT
    collection.looked_at, collection.absent_since, collection.failing_for = None, None, 0.0
    states.note(run, now, collection.summary, attempt)
