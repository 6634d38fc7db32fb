"""Taking out a machine on which runs get no result, or on which tests fail that pass on the others."""

from hfr_celery.core import phrases
from hfr_celery.core.blocking.situation import Situation
from hfr_celery.core.blocking.streaks import Spoiled, Streak
from hfr_celery.core.findings.suspects import RUNS_IN_A_ROW, Suspect
from hfr_celery.core.model.holds import Hold

_IN_A_ROW = 2
_GROWTH = 3
_LONGEST_HOLD = 8 * 3600
# A try of a machine that jobs give back leaves an executor waiting for a whole run, so it is tried more rarely.
_GIVEN_BACK_FACTOR = 6


def is_suspect(streak: Streak) -> bool:
    """A machine that comes back from a hold, or that a job has given back, gets no second chance."""
    return len(streak.attempts) >= _IN_A_ROW or streak.strikes > 0 or streak.attempts[-1].cause is None


def has_stand_in(situation: Situation, machine: str, node: str) -> bool:
    """Whether the node has another machine to compare this one with."""
    others = situation.machines(node).items()
    return any(name != machine and other.problem is None and not situation.hold_on(name) for name, other in others)


def take_out(situation: Situation, machine: str, streak: Streak) -> None:
    """Hold it, for longer each time that it comes back and fails again."""
    policy, latest = situation.conditions.policy, streak.attempts[-1]
    first = policy.first_hold or policy.settle_time * (_GIVEN_BACK_FACTOR if latest.cause is None else 1)
    hold(situation, machine, _evidence(streak), _grown(first, streak.strikes))
    streak.strikes += 1


def take_out_for_tests(situation: Situation, suspect: Suspect) -> None:
    """Its runs keep their results. The hold lasts as long as one of them, and grows with each further one."""
    run, attempt = suspect.runs[0]
    if has_stand_in(situation, suspect.machine, run.spec.node):
        first = situation.conditions.policy.first_hold or (attempt.ended_at or 0.0) - attempt.started_at
        tests = f"{phrases.counted(len(suspect.tests), 'test')}, such as {suspect.tests[0][-200:]},"
        reason = f"{tests} failed only there, in {len(suspect.runs)} runs in a row. See `hfr tests`"
        hold(situation, suspect.machine, reason, _grown(first, len(suspect.runs) - RUNS_IN_A_ROW))


def _grown(first: float, strikes: int) -> float:
    return float(min(first * _GROWTH ** min(strikes, 20), max(first, _LONGEST_HOLD)))


def hold(situation: Situation, machine: str, reason: str, seconds: float) -> None:
    """Any hold that is already there stays as it is."""
    now = situation.conditions.now
    if situation.conditions.policy.holds_bad_machines and not situation.hold_on(machine):
        situation.set_hold(machine, Hold(f"automatic: {reason}", now, now + seconds, by="HFR", is_automatic=True))


def end_holds_for(situation: Situation, attempts: list[Spoiled]) -> None:
    """These attempts failed through a wider fault, so the holds that came of them blamed the wrong thing."""
    began = min(spoiled.started_at for spoiled in attempts)
    for machine in {spoiled.machine for spoiled in attempts if spoiled.machine and not spoiled.is_explained}:
        if (held := situation.hold_on(machine)) and held.is_automatic and not held.check and held.since >= began:
            situation.set_hold(machine, None)


def _evidence(streak: Streak) -> str:
    latest = streak.attempts[-1]
    if latest.cause is None:
        return f"run {latest.run} gave it back to try another, as a job does when calibration fails"
    count = phrases.counted(len(streak.attempts), "attempt")
    return f"{count} in a row had no result there. Run {latest.run}: {latest.reason}"
