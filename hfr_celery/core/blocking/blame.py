"""Decides what is to blame when attempts in a row have no result: a machine, a job, a node's runs or a workflow."""

from collections.abc import Iterable

from hfr_celery.core.blocking import bad_machines, brakes, lone_runs, streaks, trials
from hfr_celery.core.blocking.blocks import BRAKES, BlockKind, brake_scopes
from hfr_celery.core.blocking.situation import Situation
from hfr_celery.core.blocking.streaks import Spoiled, Streak, machine_scope
from hfr_celery.core.lifecycle import states
from hfr_celery.core.model.runs import Run

_PLACES = 3  # in which attempts must fail before the fault is taken for no machine's


def add(situation: Situation, run: Run, spoiled: Spoiled) -> None:
    on_machine = situation.streaks.get(machine_scope(spoiled.machine or ""))
    of_job = situation.streaks.get(spoiled.job)
    spoiled.is_explained = bool(on_machine or (of_job and of_job.strikes))
    for scope in (*brake_scopes(run), *([machine_scope(spoiled.machine)] if spoiled.machine else [])):
        streaks.extend(situation.streaks, scope, spoiled)


def assign(situation: Situation, run: Run, spoiled: Spoiled) -> list[Spoiled]:
    """Hold or brake what the streaks of this attempt now accuse. Returns the attempts that this excuses."""
    conditions = situation.conditions
    of_machine = situation.streaks.get(machine_scope(spoiled.machine or ""))
    if brake := conditions.brake_on(run):
        if lone_runs.has_waited_in_vain(situation, run, spoiled, brake):
            conditions.lift(brake)
            return []
        if streak := situation.streaks.get(brake.scope):
            brakes.spoiled_within(situation, brake, run, streak)
        if spoiled.machine and of_machine and bad_machines.is_suspect(of_machine):
            trials.steer_away(situation, brake, spoiled.machine, spoiled.node)
        return [spoiled]
    for kind, scope in reversed(list(zip(BRAKES, brake_scopes(run), strict=True))):
        if (streak := situation.streaks.get(scope)) and _accuses(kind, streak):
            brakes.put_on(situation, kind, run, streak)
            bad_machines.end_holds_for(situation, streak.attempts)  # other campaigns can use those machines meanwhile
            return streak.attempts
    excused = []
    if spoiled.machine and of_machine and bad_machines.is_suspect(of_machine):
        excused = _blame_machine(situation, run, spoiled.machine, of_machine)
    return excused or _wait_if_alone(situation, run, spoiled)


def _wait_if_alone(situation: Situation, run: Run, spoiled: Spoiled) -> list[Spoiled]:
    if not (lone_runs.should_wait(situation, run, spoiled) and (streak := situation.streaks.get(spoiled.job))):
        return []
    brakes.put_on(situation, BlockKind.JOB_BRAKE, run, streak)
    return [] if states.has_re_run(run, situation.conditions.policy) else [spoiled]


def _accuses(kind: BlockKind, streak: Streak) -> bool:
    """One run alone accuses nothing, since the fault may be its own."""
    telling = streak if kind is BlockKind.JOB_BRAKE else Streak([s for s in streak.attempts if not s.is_explained])
    if len({spoiled.place for spoiled in telling.attempts}) < _PLACES:
        return False
    if kind is BlockKind.WORKFLOW_BRAKE:
        return len({spoiled.node for spoiled in telling.attempts}) > 1
    return len(streak.runs if kind is BlockKind.JOB_BRAKE else telling.jobs) > 1


def _blame_machine(situation: Situation, run: Run, machine: str, streak: Streak) -> list[Spoiled]:
    latest, held = streak.attempts[-1], situation.hold_on(machine)
    if held:  # it was on its way before the hold
        return streak.attempts if held.is_automatic else []
    is_one_run = len(streak.runs) == 1 and latest.cause is not None
    is_alone = not bad_machines.has_stand_in(situation, machine, run.spec.node)
    if is_one_run and (is_alone or _looks_broken_itself(situation, run, machine, streak)):
        return []
    is_one_job = len(streak.jobs) == 1 and latest.cause is not None
    if is_alone or (is_one_job and not is_one_run and streak.strikes and not _works_elsewhere(situation, latest)):
        kind = BlockKind.JOB_BRAKE if is_one_job else BlockKind.NODE_BRAKE
        if not (wider := situation.streaks.get(kind.scope(kind.brake_subject(run)))):
            return []  # a later run has got further, so the fault has passed
        brakes.put_on(situation, kind, run, wider)
        return [*streak.attempts, *wider.attempts]
    bad_machines.take_out(situation, machine, streak)
    return streak.attempts if situation.hold_on(machine) else []


def _looks_broken_itself(situation: Situation, run: Run, machine: str, streak: Streak) -> bool:
    """It has failed elsewhere too, or has cost this machine a hold already and now keeps other runs off it."""
    of_job = situation.streaks.get(streak.attempts[-1].job, Streak())
    if any(spoiled.run == run.number and spoiled.machine not in (None, machine) for spoiled in of_job.attempts):
        return True
    return streak.strikes > 0 and any(_others_on_node(situation.waiting(), run))


def _others_on_node(runs: Iterable[Run], run: Run) -> Iterable[Run]:
    return (other for other in runs if other.number != run.number and other.spec.node == run.spec.node)


def _works_elsewhere(situation: Situation, spoiled: Spoiled) -> bool:
    now = situation.conditions.now
    return spoiled.job not in situation.streaks or any(
        run.current and brake_scopes(run)[0] == spoiled.job and streaks.outlasts(run, run.current, spoiled, now)
        for run in situation.under_way()
    )
