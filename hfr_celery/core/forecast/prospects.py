"""Which machines a forecast counts on, and what it assumes by that."""

from enum import IntEnum
from typing import NamedTuple

from hfr_celery.core.blocking.streaks import machine_scope
from hfr_celery.core.forecast.facts import Facts
from hfr_celery.core.model.machines import Problem

_HOLDS_UNTIL_WRITTEN_OFF = 2


class Chance(IntEnum):
    """That a machine takes runs, apart from the time of its holds."""

    SMALL = 1  # only the range's beginning counts on it
    FAIR = 2  # the range's end does not count on it
    GOOD = 3


class Prospect(NamedTuple):
    chance: Chance
    assumption: str = ""  # what follows the machine's name


def prospect_of(name: str, facts: Facts, is_ours: bool) -> Prospect:
    """`is_ours`: one of the remaining runs has the machine."""
    machine, hold, conditions = facts.machines[name], facts.holds.placed.get(name), facts.conditions
    streak = facts.streaks.get(machine_scope(name))
    if hold and hold.expected_end(conditions.now) is None:
        return Prospect(Chance.GOOD, " stays held")  # the hold itself keeps it from every run
    if streak and streak.strikes >= _HOLDS_UNTIL_WRITTEN_OFF:
        return Prospect(Chance.SMALL, ", on which runs keep getting no result, stays out of use")
    if machine.problem is Problem.UNREACHABLE:
        if hold:
            return Prospect(Chance.FAIR, ", which is unreachable, works again when its hold ends")
        if conditions.now - machine.since > conditions.policy.settle_time:
            return Prospect(Chance.SMALL, " stays unreachable")
        return Prospect(Chance.GOOD, ", which has only just become unreachable, is back at once")
    if hold and hold.is_automatic:
        return Prospect(Chance.FAIR, " works again when its automatic hold ends")
    if streak and streak.strikes:
        return Prospect(Chance.FAIR, ", which is back from an automatic hold, works again")
    if machine.problem is None and machine.reservation and not (is_ours or hold):
        return Prospect(Chance.GOOD, ", which somebody else has, is free at once")
    return Prospect(Chance.GOOD)
