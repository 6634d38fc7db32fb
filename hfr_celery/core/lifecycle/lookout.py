"""Which runs on assigned testbeds to read between ticks. Nothing on the machine shows that such a run has ended.

A read that shows no change costs no quota, but it counts towards GitHub's limit of 900 reads a minute.
"""

from collections.abc import Collection, Sequence

from hfr_celery.core.model.runs import Run

READS_PER_SECOND = 10
SHORTEST_ROUND = 0.5  # seconds
_IN_TURN = 2  # runs that are read in a round although the list agrees with what is known, since a list can be stale
_NEW_FOR = 60  # seconds in which a run that GitHub does not show yet is asked for, which does cost quota


def is_awaited(run: Run, now: float) -> bool:
    """Its machine waits for its end, and asking for it is free."""
    attempt = run.current
    if not (run.spec.testbed_input and attempt and attempt.claim and attempt.github):
        return False
    is_there = attempt.was_seen or now - (attempt.sent_at or 0) < _NEW_FOR
    return is_there and not (attempt.trouble or attempt.denials)


def needs_list(awaited: Sequence[Run]) -> bool:
    """They are too many to read each within a second."""
    return len(awaited) > READS_PER_SECOND


def to_read(awaited: Sequence[Run], in_progress: Collection[int], pages: int, now: float) -> list[Run]:
    """For a round that `needs_list`. `in_progress` has the ids of the runs that GitHub lists as that on its `pages`."""

    def differs(run: Run) -> bool:
        known = run.attempts[-1].github
        return known is not None and (known.status == "in_progress") != (known.id in in_progress)

    changed = _in_turn(list(filter(differs, awaited)), max(READS_PER_SECOND - _IN_TURN - pages, 1), now)
    return changed + _in_turn([run for run in awaited if not differs(run)], _IN_TURN, now)


def round_time(awaited: Sequence[Run]) -> float:
    """From the beginning of one round to that of the next."""
    return min(max(SHORTEST_ROUND, len(awaited) / READS_PER_SECOND), 1)


def _in_turn(runs: Sequence[Run], count: int, now: float) -> list[Run]:
    first = int(now) * count % len(runs) if runs else 0
    return [*runs[first:], *runs[:first]][:count]
