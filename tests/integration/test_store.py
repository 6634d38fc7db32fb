import multiprocessing
from collections import Counter

import pytest
import redis

from hfr_celery.core.lifecycle import operations, states
from hfr_celery.core.model import lab
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.machines import in_sight
from hfr_celery.core.model.runs import Conclusion, Run, State
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.placement.queues import RunQueue
from hfr_celery.errors import HfrError
from hfr_celery.service.control.scheduler import has_first_fill
from hfr_celery.store import keys
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError
from hfr_celery.store.watching import Observation

MACHINES = ("m:1", "m:2", "m:3")
RUNS, RACERS = 240, 8
QUEUE = RunQueue("c", "node", "perf@master", ())


@pytest.fixture
def store(redis_url):
    store = Store(redis_url)
    store.check_format()
    runs = [Run(number, Spec("node", "name", "perf", "master"), 5, campaign="c") for number in range(1, RUNS + 1)]
    with store.campaigns.admission() as admission:
        admission.commit("request", Campaign("id", 0, name="c"), runs, {}, {})
    return store


def change(store, number, rule):
    transaction = store.runs.transaction()
    rule(*transaction.load([number]))
    return transaction.commit()


def race(url, barrier):
    """Claims machines blindly, so that only the locks stand in the way. An independent counter is the witness."""
    store, witness, turn = Store(url), redis.Redis.from_url(url), 0
    barrier.wait()
    while heads := store.runs.heads({QUEUE: RACERS})[QUEUE]:
        turn += 1
        number, machine = heads[turn % len(heads)].number, MACHINES[turn % len(MACHINES)]

        def claim(run, machine=machine):
            if run.state is not State.QUEUED:
                raise ConflictError
            states.start(run, store.runs.unused_id(run), 0, machine)

        try:
            change(store, number, claim)
        except ConflictError:
            witness.incr("conflicts")
            continue
        witness.rpush("holders", witness.incr(machine))
        witness.decr(machine)
        change(store, number, lambda run: states.finish(run, Conclusion.SUCCESS, Verdict.PASS, 1, "done"))


def test_processes_that_race_for_machines_never_claim_one_twice(store, redis_url):
    spawning = multiprocessing.get_context("spawn")
    barrier = spawning.Barrier(RACERS)
    racers = [spawning.Process(target=race, args=(redis_url, barrier)) for _ in range(RACERS)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    witness = redis.Redis.from_url(redis_url)
    assert [racer.exitcode for racer in racers] == [0] * RACERS
    assert Counter(witness.lrange("holders", 0, -1)) == {b"1": RUNS}
    assert int(witness.get("conflicts")) > 0
    assert {len(run.attempts) for run in store.runs.all()} == {1}
    assert (+store.runs.tally().overall, store.lab.locks(MACHINES)) == ({"finished": RUNS, "Pass": RUNS}, {})


def test_a_conflict_writes_nothing(store):
    change(store, 1, lambda run: states.start(run, "first", 0, "m:1"))
    transaction = store.runs.transaction()
    for run, machine in zip(transaction.load([2, 3]), ("m:2", "m:1"), strict=True):
        states.start(run, str(run.number), 0, machine)
    with pytest.raises(ConflictError):
        transaction.commit()
    assert (store.lab.locks(MACHINES), store.runs.active()) == ({"m:1": "first"}, [1])


def test_two_passes_over_one_pool_cannot_both_start_runs(store):
    passes = [store.runs.transaction(["node"]) for _ in range(2)]
    for number, transaction in enumerate(passes, 1):
        states.start(*transaction.load([number]), str(number), 0)
    passes[0].commit()
    with pytest.raises(ConflictError):
        passes[1].commit()


def test_a_lock_is_released_only_by_its_owner(store, redis_url):
    change(store, 1, lambda run: states.start(run, "first", 0, "m:1"))
    redis.Redis.from_url(redis_url).set(keys.lock("m:1"), "other")
    change(store, 1, lambda run: operations.cancel(run, store.control.conditions()))
    store.lab.clear_lock("m:1", "first")
    assert store.lab.locks(MACHINES) == {"m:1": "other"}


def test_a_campaign_is_not_finished_over_a_later_change(store):
    revision = store.campaigns.revision(store.campaigns.get("c"))
    change(store, 1, lambda run: operations.set_prio(run, store.control.conditions(), prio=1))
    store.campaigns.finish(Campaign("id", 0, 5, name="c"), revision, (), is_kept=False)
    assert store.campaigns.get("c").finished_at is None


def test_a_newer_format_is_refused(store, redis_url):
    redis.Redis.from_url(redis_url).set(keys.FORMAT, keys.FORMAT_VERSION + 1)
    with pytest.raises(HfrError, match="upgrade HFR"):
        store.check_format()


def test_a_lab_counts_as_filled_only_once_it_is_read_and_seen(store):
    store.watching.keep_lease("watcher")
    assert not has_first_fill(store)
    store.watching.publish_layout([lab.Testbed("testbed", "node", "m", 1)])
    assert not has_first_fill(store)
    machine = in_sight(None, ("somebody",), 0)
    machine.watcher = "watcher"
    store.watching.record("watcher", [Observation("m:1", None, machine, 0)])
    store.watching.keep_lease("watcher")
    assert has_first_fill(store)
