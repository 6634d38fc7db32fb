"""Looks at the attempts that have just ended, beside all that else is going on, and acts on those without a result."""

from collections.abc import Iterator, Sequence

from hfr_celery.core.blocking import blame, brakes, streaks
from hfr_celery.core.blocking.blocks import brake_scopes
from hfr_celery.core.blocking.situation import Situation
from hfr_celery.core.blocking.streaks import Spoiled
from hfr_celery.core.forecast.durations import SMALL_PART, Result, job_of, result_of
from hfr_celery.core.forecast.usual_time import Experience, Sample, usual_time
from hfr_celery.core.lifecycle import results
from hfr_celery.core.lifecycle.timing import tested_at_least, tested_at_most
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.lab import is_hostless
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec


def assess(situation: Situation, runs: Sequence[Run]) -> float | None:
    """`runs` are those that need an assessment. Returns when the mere passing of time will bring more to do."""
    conditions = situation.conditions
    ended = [(run, attempt) for run in runs for attempt in run.attempts if attempt.can_be_assessed]
    for _, attempt in ended:
        attempt.is_unassessed = False
    if not conditions.policy.require_results:
        _stand_down(situation, runs)
        return None
    fresh = [(run.spec.node, result) for run, attempt in ended if (result := result_of(run.spec, attempt))]
    judged = [*_doubtful(situation, ended, fresh), *ended]
    for run, attempt in judged:
        if results.is_in_question(run, attempt):
            _judge(situation, run, attempt, fresh)
    spoiled = [(run, each) for run, attempt in judged if (each := _without_result(run, attempt))]
    spoiled += [(run, each) for run in runs for each in _given_back(situation, run, fresh)]
    witnesses = [(run, attempt) for run, attempt in ended if attempt.has_result]
    earlier = {scope: streak.attempts for scope, streak in situation.streaks.items()}
    excused = _follow_streaks(situation, sorted(spoiled, key=lambda pair: pair[1].started_at), witnesses)
    for run in {run.number: run for run in (*excused, *(run for run, _ in spoiled))}.values():
        results.repeat_if_due(run, conditions.policy, conditions.now)
    brakes.tend(situation, earlier)
    return min((moment for moment in brakes.moments_to_look_again(situation) if moment > conditions.now), default=None)


def _stand_down(situation: Situation, runs: Sequence[Run]) -> None:
    for attempt in (attempt for run in runs for attempt in run.attempts):
        attempt.stays_assessed_until = situation.conditions.now
    situation.streaks.clear()
    for brake in situation.conditions.brakes:
        situation.conditions.lift(brake)


def _follow_streaks(
    situation: Situation, spoiled: Sequence[tuple[Run, Spoiled]], with_results: list[tuple[Run, Attempt]]
) -> list[Run]:
    """Returns the runs that have had an attempt excused."""
    if not (spoiled or situation.streaks):
        return []
    now, excused = situation.conditions.now, []
    witnesses = with_results + [(run, run.current) for run in situation.under_way() if run.current]
    streaks.end_streaks(situation.streaks, witnesses, now)
    for run, each in spoiled:
        blame.add(situation, run, each)
        streaks.end_streaks(situation.streaks, witnesses, now)  # it may have been noticed after a later run got further
        for excuse in blame.assign(situation, run, each):
            if (its_run := situation.run(excuse.run)) and (attempt := its_run.attempt(excuse.hfr_id)):
                results.excuse(its_run, attempt)
                excused.append(its_run)
    return excused


def _doubtful(
    situation: Situation, ended: Sequence[tuple[Run, Attempt]], fresh: Sequence[tuple[str, Result]]
) -> Iterator[tuple[Run, Attempt]]:
    """Earlier failures that look short beside what has been learned on their node since."""
    longest: dict[str, float] = {}
    for run, attempt in ended:
        under_way = _under_way(situation, run.spec, attempt) if results.is_in_question(run, attempt) else []
        tested = [result.tested or 0.0 for node, result in fresh if node == run.spec.node]
        longest[run.spec.node] = max([longest.get(run.spec.node, 0.0), *(s.seconds for s in under_way), *tested])
    for node, seconds in longest.items():
        for run in situation.doubtful(node, results.longest_quick_failure(seconds, with_set_up=True)):
            if (earlier := run.deciding_attempt) and earlier.is_doubtful:
                yield run, earlier


def _judge(situation: Situation, run: Run, attempt: Attempt, fresh: Sequence[tuple[str, Result]]) -> None:
    experience = _experience(situation, run.spec, attempt, fresh)
    # A workflow whose jobs pass without being seen on a testbed does not reserve in a way that HFR knows.
    is_invisible = bool(passes := [r for r in experience.of_job if r.passed]) and not any(r.machine for r in passes)
    machines = situation.machines(run.spec.node)
    is_invisible = is_invisible or any(map(is_hostless, machines))
    missed = not is_invisible and results.missed_every_testbed(attempt, machines.values())
    results.judge(run, attempt, usual_time(run.spec, experience), missed, situation.conditions.now)


def _experience(situation: Situation, spec: Spec, attempt: Attempt, fresh: Sequence[tuple[str, Result]]) -> Experience:
    stored, job = situation.experience(spec), job_of(spec)
    on_node = [result for node, result in fresh if node == spec.node]
    return Experience(
        of_job=[*(result for result in on_node if result.job == job), *stored.of_job],
        of_node=[*on_node, *stored.of_node],
        under_way=_under_way(situation, spec, attempt),
    )


def _under_way(situation: Situation, spec: Spec, attempt: Attempt) -> list[Sample]:
    return [
        Sample(tested_at_least(other, situation.conditions.now), other.machine)
        for run in situation.under_way()
        if run.state is State.RUNNING and run.spec.node == spec.node and not run.spec.is_experiment
        if (other := run.current) and not other.absence and (other.machine is None or other.machine != attempt.machine)
    ]


def _without_result(run: Run, attempt: Attempt) -> Spoiled | None:
    if not (attempt.no_result and attempt.no_result.cause.may_pass):
        return None
    cause = attempt.no_result.cause
    spoiled = _spoiled(run, attempt, attempt.no_result.reason)
    spoiled.cause, spoiled.machine = cause, attempt.machine if cause.may_be_the_machine else None
    spoiled.seconds = tested_at_most(attempt) if cause.may_be_the_machine else 0.0
    return spoiled


def _given_back(situation: Situation, run: Run, fresh: Sequence[tuple[str, Result]]) -> Iterator[Spoiled]:
    """The short stays after which the run's job went on to another."""
    for attempt in run.attempts:
        for stay in attempt.unassessed_stays:
            attempt.stays_assessed_until = stay.until or 0.0
            usual = usual_time(run.spec, _experience(situation, run.spec, attempt, fresh))
            if stay.seconds is not None and (usual.is_guess or stay.seconds < SMALL_PART * usual.seconds):
                spoiled = _spoiled(run, attempt, "it gave its machine back, as a job does when calibration fails")
                spoiled.machine, spoiled.started_at, spoiled.seconds = stay.machine, stay.since, stay.seconds
                yield spoiled


def _spoiled(run: Run, attempt: Attempt, reason: str) -> Spoiled:
    url = (attempt.github and attempt.github.html_url) or ""
    job = brake_scopes(run)[0]
    return Spoiled(run.number, attempt.hfr_id, run.spec.node, job, None, attempt.started_at, 0.0, None, reason, url)
