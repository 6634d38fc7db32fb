"""Finds the queued runs that may start."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from math import inf

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.durations import job_of, usual_seconds
from hfr_celery.core.model import quiet
from hfr_celery.core.model.runs import Run
from hfr_celery.core.placement import picking
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.queues import Heads, RunQueue, all_in, in_turn, only, queue_of
from hfr_celery.store.connection import Store

_DEEPER = 4
_TRIALS_TO_CHOOSE_FROM = 25  # in each queue


def candidates_for(store: Store, free: Mapping[str, int], conditions: Conditions) -> list[Candidate]:
    if not any(count > 0 for count in free.values()):
        return []
    wanted = {queue: free[queue.node] for queue in _unblocked_queues(store, conditions) if free.get(queue.node, 0) > 0}
    wanted |= {queue: count + picking.LOOK_AHEAD for queue, count in wanted.items() if queue.wish is not None}
    now, windows = conditions.now, conditions.policy.quiet_windows
    ahead = {node: quiet.next_window(windows[node], now) for node in free if node in windows}
    for queue in [queue for queue in wanted if queue.node in ahead]:
        if quiet.fits(None, ahead[queue.node], now):
            wanted[queue] = max(wanted[queue], quiet.LOOK_AHEAD)
        else:
            del wanted[queue]
    heads = _past_brakes(store, wanted, conditions) if conditions.brakes else store.runs.heads(wanted)
    trials = _trials(store, wanted, conditions)
    found = trials + all_in(heads)
    seconds = expected_seconds(store, [candidate for candidate in found if candidate.node in ahead])
    fitting = {c.number for c in found if c.node not in ahead or quiet.fits(seconds.get(c.number), ahead[c.node], now)}
    # Turns come last, or a run that cannot start would use up its campaign's.
    last_starts = store.runs.last_starts() if len({queue.campaign for queue in heads}) > 1 else {}
    return [trial for trial in trials if trial.number in fitting] + in_turn(only(heads, fitting), last_starts)


def expected_seconds(store: Store, candidates: Sequence[Candidate]) -> dict[int, float | None]:
    """How long the forecast expects each to take."""
    if not candidates:
        return {}
    specs = {run.number: run.spec for run in store.runs.each([candidate.number for candidate in candidates])}
    learned = store.learning.results_of_jobs(set(map(job_of, specs.values())))
    return {number: usual_seconds(learned[job_of(spec)], spec.estimate) for number, spec in specs.items()}


def _trials(store: Store, queues: Container[RunQueue], conditions: Conditions) -> list[Candidate]:
    """The runs that the brakes let through."""
    runs = store.runs.each([brake.trial for brake in conditions.brakes if brake.trial])
    ready = (run for run in runs if queue_of(run) in queues and run.can_start and not conditions.run_block(run))
    return [Candidate(-inf, run.number, run.spec.node, run.spec.is_placed) for run in ready]


def _past_brakes(store: Store, wanted: Mapping[RunQueue, int], conditions: Conditions) -> Heads:
    """The first runs that no brake covers. A braked job's runs may lie anywhere in a queue."""
    depths = {queue: count for queue, count in wanted.items() if not conditions.brakes_all(queue)}
    while True:
        heads = store.runs.heads(depths)
        runs = list(store.runs.each([candidate.number for candidate in all_in(heads)]))
        unbraked = [run for run in runs if not conditions.brake_on(run)]
        loaded, usable = Counter(map(queue_of, runs)), Counter(map(queue_of, unbraked))
        if not (
            short := [
                queue for queue, depth in depths.items() if usable[queue] < wanted[queue] and loaded[queue] == depth
            ]
        ):
            return only(heads, {run.number for run in unbraked})
        depths |= {queue: _DEEPER * depths[queue] for queue in short}


def waiting_runs(store: Store, conditions: Conditions) -> list[Run]:
    """Runs from the front of each queue that only a brake could keep from starting, most urgent first."""
    heads = store.runs.heads(dict.fromkeys(_unblocked_queues(store, conditions), _TRIALS_TO_CHOOSE_FROM))
    return list(store.runs.each([candidate.number for candidate in sorted(all_in(heads))]))


def _unblocked_queues(store: Store, conditions: Conditions) -> list[RunQueue]:
    return [queue for queue in store.runs.open_queues() if not conditions.start_block(queue.node, queue.workflow_ref)]
