"""Random campaigns, and what must hold in them after every step and at the end."""

import random
from collections import Counter
from itertools import pairwise

from hfr_celery.core.lifecycle.states import TRANSITIONS
from hfr_celery.core.model.gaps import GapRule
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Conclusion, Run, State
from hfr_celery.core.model.specs import Spec, StageName
from hfr_celery.core.model.wishes import Wish
from tests.campaign_simulation.campaigns import in_campaigns
from tests.campaign_simulation.manager import Manager
from tests.campaign_simulation.world import BUILD_FAULTS, OWN_FILES, SLOT_NODE, World

SPOILERS = {*BUILD_FAULTS, "faulty machines", "uncalibrated machines", "lost runners", "startup failures"}
# HFR gets every run its result through any of these.
PASSING = {
    *("outages", "rate limits", "refused tokens", "blocked workflows", "failed requests", "lost requests"),
    *("lost replies", "old server", "crashes", "commit conflicts", "failure", "killed", "odd"),
    *("several campaigns", "gates", "early releases", "gaps", "wishes"),
}
# With none of these, HFR knows enough to keep every job from waiting.
SURPRISES = {
    *("other people", "re-runs by hand", "very late titles", "holds", "hidden machines", "reboots"),
    *(
        "faulty machines",
        "uncalibrated machines",
        "broken builds",
    ),  # a hold may take the machine that a job is heading for
}
TROUBLES = sorted(
    {*SPOILERS, *PASSING, *SURPRISES, "cancelled", "stuck", "deaf", "immortal", "deleted", "time-outs", "refusals"}
    | {"edited workflows", "lost tasks", "dying workers", "aborts", "operator", "edited plans"}
)
LONGEST = 10_000
_QUICK = 4


def random_runs(world):
    """A campaign has jobs that pick their own testbed, or ones that are assigned theirs, or both."""
    rng, lab = world.rng, world.lab

    def spec(node):
        if rng.random() < 0.15:
            return Spec(node, "experiment", stages=(StageName.EXPERIMENT,))
        steps = rng.choice([(), (), (), (StageName.BEFORE,), (StageName.BEFORE, StageName.AFTER)])
        made = Spec(node, "run", "workflow", "master", {"suite": rng.choice("xyz")}, stages=steps, estimate=estimate)
        if node != SLOT_NODE and rng.random() < assigned_share:
            made.workflow, made.testbed_input = "assigned", "testbed"
            if world.meets("wishes", 0.5):
                first, *others = rng.sample(
                    [t.name for t in lab.testbeds if t.node == node], len(lab.machines_of(node))
                )
                made.wish = Wish(avoid=(first,)) if others and rng.random() < 0.5 else Wish(only=(first,))
        return made

    assigned_share = rng.choice([0, 0.5, 0.5, 1])
    nodes, estimate = [*lab.nodes, *lab.nodes, SLOT_NODE], rng.choice([None, 16])
    return [Run(number, spec(rng.choice(nodes)), rng.randint(1, 3)) for number in range(rng.randint(1, 12))]


def play(seed):
    """One campaign. Returns the transitions that it made."""
    rng = random.Random(seed)
    world = World.at_random(rng, set(rng.sample(TROUBLES, rng.choice([0, 1, 1, 2, 2, 4, 8, len(TROUBLES)]))))
    policy = Policy(2, 5, 40, rng.random() < 0.7, rng.randint(0, 2), 2, slots={SLOT_NODE: 2})
    policy.gaps = GapRule(25, 4) if "gaps" in world.troubles else policy.gaps
    manager = Manager(world, policy, in_campaigns(world, random_runs(world)))
    while not manager.is_done:
        assert world.now < LONGEST, "the campaign does not end"
        world.step()
        for _ in manager.work():
            check_step(manager)
        check_jobs_in_progress(manager)
    check_end(manager)
    return {(event.source, event.target) for run in manager.runs for event in run.history}


def check_step(manager):
    claims = [(run, attempt) for run in manager.runs for attempt in run.all_attempts() if attempt.claim]
    assert len({attempt.claim for _, attempt in claims}) == len(claims), "a machine is claimed twice"
    assert all(attempt is run.current for run, attempt in claims), "a claim has outlived its attempt"
    assert max(manager.requests.posts.values(), default=1) == 1, "an attempt was dispatched twice"
    for job in manager.world.live:
        is_in_place = manager.world.reservations.get(job.machine) == (job.file,)
        assert not job.machine or is_unprotected(manager, job) or is_in_place, "a live job is evicted"
    check_machines(manager)
    for run in manager.runs:
        assert run.state is not State.CANCELED, "a run rests in a passing state"
        assert not run.history or run.history[-1].target is run.state, "a change is missing from the history"
        assert sum(attempt.ended_at is None for attempt in run.attempts) == bool(run.current)
        assert run.nr_of_runs == sum(attempt.ended_at is not None for attempt in run.attempts)
        assert run.re_runs <= manager.policy.max_re_runs


def is_unprotected(manager, job):
    """A reboot took its reservation, or GitHub hid its run until HFR had to take it for one that was never made."""
    is_stray = job.given and any(stray.hfr_id == job.hfr_id for run in manager.runs for stray in run.strays)
    is_wiped = job.lost_reservation or (job.given and job.file in manager.world.wiped)
    return is_wiped or (is_stray and job.visible_at - job.created_at >= 2 * manager.policy.settle_time)


def check_machines(manager):
    world = manager.world
    users = [job.machine for job in world.live if job.machine and not is_unprotected(manager, job)]
    for run in manager.memory.active_runs():
        if run.spec.is_placed and run.current and run.current.machine and run.current.open_stages:
            users += [] if OWN_FILES.run(run.current.hfr_id) in world.wiped else [run.current.machine]
        if run.wish and run.current and run.current.claim:
            assert run.current.claim in run.wish.allowed(world.lab, run.spec.node), "a wish is ignored"
    assert len(set(users)) == len(users), "a machine is used by two"
    while manager.removed:
        removed = manager.removed.pop()
        for job in (job for job in world.live if (job.given, job.file) == removed and not job.has_released):
            is_past_limit = world.now - job.created_at >= world.pace.time_limit
            assert is_past_limit or is_unprotected(manager, job), "a reservation is removed under a live job"


def check_jobs_in_progress(manager):
    """Those that HFR follows, and that are neither done with their testbed nor being cancelled."""
    world = manager.world
    followed = {run.current.hfr_id for run in manager.runs if run.current and not run.current.stop}
    jobs = [job for job in world.live if job.hfr_id in followed and job.node != SLOT_NODE and job.phase != "publishing"]
    machines = len(world.lab.on_machine)
    is_misled = world.troubles & {"very late titles", "hidden machines", "reboots"}
    assert len(jobs) <= (2 * machines + 1 if is_misled else machines + 1), "too many jobs are in progress"


def check_end(manager):
    world = manager.world
    for run in manager.runs:
        assert all(earlier.target is later.source for earlier, later in pairwise(run.history))
        moves = {(event.source, event.target) for event in run.history if event.source is not event.target}
        assert moves <= TRANSITIONS, "illegal transition"
    check_results(manager)
    manager.campaigns.check_end()
    if not world.troubles & SURPRISES:
        assert not any(job.waited for job in world.jobs.values() if job.node != SLOT_NODE), "an executor waited"
    if world.troubles <= PASSING:
        assert all(run.has_result for run in manager.runs), "a run was lost"


def jobs_of(world, attempt):
    return (job for job in world.jobs.values() if job.hfr_id == attempt.hfr_id)


def check_results(manager):
    world, run_of = manager.world, manager.requests.run_of
    tested = {job.hfr_id for job in world.jobs.values() if job.hfr_id and job.did_the_work}
    worked = Counter(run_of[hfr_id] for hfr_id in tested)
    for run in manager.runs:
        if "re-runs by hand" not in world.troubles:
            assert not any(a.no_result and a.hfr_id in tested for a in run.attempts), "a result was discarded"
        if run.number in manager.operator.restarted or run.spec.is_experiment:
            continue
        # A run that stays hidden for longer than settle_time cannot be told from one that was never made.
        assert worked[run.number] <= 1 or world.troubles & {"very late titles", "deleted"}, "a result was repeated"
        is_reported_done = (
            run.conclusion is Conclusion.SUCCESS and run.has_result and not (run.is_doubtful or run.excluded)
        )
        if is_reported_done and not world.troubles & {"re-runs by hand", "hidden machines", "reboots"}:
            if any(job.given and job.ended_at - job.created_at > _QUICK for job in jobs_of(world, run.attempts[-1])):
                continue  # HFR sees only the whole job, and so much set-up is no small part of these short tests
            assert worked[run.number] or run.spec.node == SLOT_NODE, "a run is reported done that never tested"
