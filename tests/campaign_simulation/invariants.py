"""What must hold after every step, and at the end."""

import random
from collections import Counter
from itertools import pairwise

from hfr_celery.core.lifecycle.states import TRANSITIONS
from hfr_celery.core.model.runs import Conclusion, State
from tests.campaign_simulation.manager import Manager
from tests.campaign_simulation.world import SLOT_NODE, World

TROUBLES = (
    *("failure", "cancelled", "killed", "odd", "stuck", "deaf", "immortal", "deleted", "re-runs by hand"),
    *("outages", "lost requests", "lost replies", "refusals", "old server", "very late titles"),
    *("other people", "hidden machines", "crashes", "lost tasks", "dying workers", "aborts", "holds", "operator"),
)
# With none of these, HFR knows enough to keep every job from waiting.
SURPRISES = {"other people", "re-runs by hand", "very late titles", "holds", "hidden machines"}
LONGEST = 5000


def play(seed):
    """One campaign. Returns the transitions that it made."""
    rng = random.Random(seed)
    world = World.at_random(rng, set(rng.sample(TROUBLES, rng.choice([0, 1, 2, 4, 8, len(TROUBLES)]))))
    manager = Manager(world)
    while not manager.is_done:
        assert world.now < LONGEST, "the campaign does not end"
        world.step()
        for _ in manager.work():
            check_step(manager)
    check_end(manager)
    return {(event.source, event.target) for run in manager.runs for event in run.history}


def check_step(manager):
    claims = [(run, attempt) for run in manager.runs for attempt in run.all_attempts() if attempt.claim]
    assert len({attempt.claim for _, attempt in claims}) == len(claims), "a machine is claimed twice"
    assert all(attempt is run.current for run, attempt in claims), "a claim has outlived its attempt"
    assert max(manager.posts.values(), default=1) == 1, "an attempt was dispatched twice"
    for job in manager.world.live:
        assert not job.machine or manager.world.reservations.get(job.machine) == (job.file,), "a live job is evicted"
    for run in manager.runs:
        assert run.state is not State.CANCELED, "a run rests in a passing state"
        assert not run.history or run.history[-1].target is run.state, "a change is missing from the history"
        assert sum(attempt.ended_at is None for attempt in run.attempts) == bool(run.current)
        assert run.nr_of_runs == sum(attempt.ended_at is not None for attempt in run.attempts)
        assert run.re_runs <= manager.policy.max_re_runs


def check_end(manager):
    world = manager.world
    for run in manager.runs:
        assert all(earlier.target is later.source for earlier, later in pairwise(run.history))
        assert all(e.source is e.target or (e.source, e.target) in TRANSITIONS for e in run.history), (
            "illegal transition"
        )
    worked = Counter(manager.run_of[job.hfr_id] for job in world.jobs.values() if job.hfr_id and job.did_the_work)
    for run in manager.runs:
        if run.number in manager.restarted or run.spec.is_experiment:
            continue
        # A run that stays hidden for longer than settle_time cannot be told from one that was never made.
        assert worked[run.number] <= 1 or world.troubles & {"very late titles", "deleted"}, "a run was doubled"
        if run.conclusion is Conclusion.SUCCESS and run.attempts[-1].github and "re-runs by hand" not in world.troubles:
            assert worked[run.number], "a run is reported done that never ran"
    if not world.troubles & SURPRISES:
        assert not any(job.waited for job in world.jobs.values() if job.node != SLOT_NODE), "an executor waited"
    if world.troubles <= {
        "outages",
        "lost requests",
        "lost replies",
        "old server",
        "crashes",
        "failure",
        "killed",
        "odd",
    }:
        assert all(run.conclusion is Conclusion.SUCCESS for run in manager.runs), "a run was lost"
