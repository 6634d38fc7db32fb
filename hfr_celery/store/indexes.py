"""Everything that is derived from runs, written in the same transaction as the runs themselves."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from hfr_celery.core.campaigns.gates import Standing, standing_of
from hfr_celery.core.forecast.durations import REMEMBERED, lessons_of
from hfr_celery.core.lifecycle.timing import tested_at_most
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.campaigns import Campaign, labels_of
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.placement.leftovers import ENDED_JOB_MEMORY, ended_job
from hfr_celery.core.placement.picking import visits_of
from hfr_celery.core.placement.queues import queue_of
from hfr_celery.store import keys
from hfr_celery.store.codec import DAY, Client, encode

_RESULT_MEMORY = 400 * DAY

_Kind = tuple[str, str, State, str, Standing | None, tuple[str, ...]]  # runs of one kind add to the same counts


class IndexWriter:
    """Collects the differences of any number of runs, and writes them with a few commands."""

    def __init__(self, pipe: Client) -> None:
        self._pipe = pipe
        self._kinds: dict[_Kind, int] = defaultdict(int)  # how many more runs there are of each
        self._unqueued: dict[str, list[int]] = defaultdict(list)
        self._campaigns: set[str] = set()
        self._queued: dict[str, dict[int, int]] = defaultdict(dict)

    def update(self, before: Run | None, after: Run) -> None:
        self._campaigns.add(after.campaign)
        if not (before and _only_waits_on(before, after)):
            self._kinds[_kind_of(after)] += 1
            if before:
                self._kinds[_kind_of(before)] -= 1
        was, now = before and _place_of(before), _place_of(after)
        if now and now != was:
            self._queued[now[0]][after.number] = now[1]
        if was and now != was:
            self._unqueued[was[0]].append(after.number)
        if after.attempts or after.strays or (before and before.attempts):
            self._update_tried(before, after)

    def flush(self) -> None:
        counts: Counter[tuple[str, str]] = Counter()
        for kind, more in self._kinds.items():
            counts.update(dict.fromkeys(_counts_of(*kind), more))
        for (key, field), difference in counts.items():
            if difference:
                self._pipe.hincrby(key, field, difference)
        for queue, numbers in self._unqueued.items():
            self._pipe.zrem(queue, *numbers)
        for queue, ranks in self._queued.items():
            self._pipe.zadd(queue, ranks).sadd(keys.QUEUES, queue)
        for campaign in self._campaigns:
            self._pipe.incr(keys.revision(campaign))
        self._pipe.incr(keys.REVISION)

    def _update_tried(self, before: Run | None, after: Run) -> None:
        if before:
            self._update_doubtful(before, after)
            if _work_of(before) == _work_of(after):
                return
            self._update_lessons(before, after)
        self._update_sets(before, after)
        self._update_attempts(before, after)
        self._update_visits(before, after)

    def _update_sets(self, before: Run | None, after: Run) -> None:
        was, now = _sets_of(before) if before else set(), _sets_of(after)
        for key in now - was:
            self._pipe.sadd(key, after.number)
        for key in was - now:
            self._pipe.srem(key, after.number)
        if keys.under_way(after.spec.node) in now - was:
            self._pipe.incr(keys.turn(after.spec.node))
            self._pipe.hset(keys.LAST_STARTS, f"{after.campaign} {after.spec.node}", after.attempts[-1].started_at)

    def _update_visits(self, before: Run | None, after: Run) -> None:
        was, now = visits_of(before) if before else set(), visits_of(after)
        for visit in now - was:
            self._pipe.zadd(keys.visits(after.campaign), {" ".join(visit): 0})
        for visit in was - now:
            self._pipe.zrem(keys.visits(after.campaign), " ".join(visit))

    def _update_lessons(self, before: Run, after: Run) -> None:
        node, was, now = after.spec.node, lessons_of(before), lessons_of(after)
        for result in was + now:
            for key in (
                keys.job_results(result.job),
                *([keys.node_results(node)] if result.tested is not None else []),
            ):
                if result not in now:
                    self._pipe.lrem(key, 1, encode(result))
                elif result not in was:
                    self._pipe.lpush(key, encode(result)).ltrim(key, 0, REMEMBERED - 1).expire(key, _RESULT_MEMORY)

    def _update_doubtful(self, before: Run, after: Run) -> None:
        node = after.spec.node
        if after.is_doubtful and not before.is_doubtful and (attempt := after.deciding_attempt):
            self._pipe.zadd(keys.doubtful(node), {after.number: tested_at_most(attempt)})
        elif before.is_doubtful and not after.is_doubtful:
            self._pipe.zrem(keys.doubtful(node), after.number)

    def _update_attempts(self, before: Run | None, after: Run) -> None:
        for attempt in after.all_attempts():
            earlier = (before and before.attempt(attempt.hfr_id)) or Attempt("", 0)
            if not earlier.hfr_id:
                self._pipe.hset(keys.NAMES, attempt.hfr_id, after.number)
            if attempt.github and not earlier.github:
                self._pipe.hset(keys.NAMES, attempt.github.id, after.number)
            if attempt.github and (job := ended_job(after, attempt)) and not ended_job(after, earlier):
                self._pipe.set(keys.ended_job(attempt.github.id), encode(job), ex=ENDED_JOB_MEMORY)


def derived_keys(redis: Client, campaigns: Iterable[Campaign]) -> list[str | bytes]:
    """Those that writing all runs anew makes anew, if these are the live campaigns."""
    shared = (keys.WORKLOAD, keys.GATES, keys.ACTIVE, keys.TO_SEARCH, keys.UNASSESSED, keys.QUEUES, keys.WANTED)
    patterns = ("hfr:queue:*", keys.under_way("*"), keys.lock("*"))
    return [
        *shared,
        *(key(campaign.name) for campaign in campaigns for key in (keys.runs, keys.counts)),
        *(key for pattern in patterns for key in redis.scan_iter(pattern, count=10_000)),
    ]


def _kind_of(run: Run) -> _Kind:
    return (run.campaign, run.spec.node, run.state, run.spec.gate, standing_of(run), tuple(labels_of(run)))


def _counts_of(
    campaign: str, node: str, state: State, gate: str, standing: Standing | None, labels: tuple[str, ...]
) -> list[tuple[str, str]]:
    """The hashes and fields that a run of this kind adds to."""
    counts = [(keys.counts(campaign), keys.count(label, node)) for label in labels]
    if state is not State.FINISHED:
        counts.append((keys.WORKLOAD, keys.count(state, node)))
    if standing:
        counts.append((keys.GATES, f"{campaign} {standing} {gate}"))
    return counts


def _only_waits_on(before: Run, after: Run) -> bool:
    """A shortcut for changes to a whole queue: such a run adds to the same counts as before."""
    is_untried = not (before.attempts or before.strays or after.attempts or after.strays)
    return (
        is_untried
        and before.can_start
        and after.can_start
        and (before.spec.node, before.spec.gate) == (after.spec.node, after.spec.gate)
    )


def _work_of(run: Run) -> tuple[object, ...]:
    """All that its sets, names, visits and lessons follow from."""
    return (run.state, run.spec, run.attempts, run.strays)


def _place_of(run: Run) -> tuple[str, int] | None:
    return (keys.queue(queue_of(run)), run.rank) if run.can_start else None


def _sets_of(run: Run) -> set[str]:
    membership = {
        keys.ACTIVE: run.is_active,
        keys.TO_SEARCH: any(attempt.needs_search for attempt in run.all_attempts()),
        keys.UNASSESSED: run.needs_assessment,
        keys.under_way(run.spec.node): run.current is not None,
    }
    return {key for key, belongs in membership.items() if belongs}
