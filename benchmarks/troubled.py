"""A release of hours-long runs with much going wrong, played through the core on a simulated clock."""

import random
from collections import Counter

from benchmarks.measuring import Figure
from benchmarks.workloads import LAB, RELEASE_SIZE, nodes_of
from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from tests.campaign_simulation.manager import Manager
from tests.campaign_simulation.world import Pace, World

HOUR = 3600
PACE = Pace(step=30, setup=(120, 300), early_failure=600, retry=180, publish=(60, 180), patience=24 * HOUR)
_REPEATS = 6
_NIGHT = 10 * HOUR
_RUNNERS_LOST, _HONEST_FAILURES = 0.02, 0.4


def figures():
    for seed in (1, 2, 3):
        release = Release(seed)
        release.play()
        yield Figure(
            f"seed {seed}: length ({release.world.now / HOUR:.0f} h) over the lower bound", release.over_bound, "", 1.05
        )
        yield Figure("  machine-hours wasted", release.world.wasted / HOUR, "h")
        yield Figure("  attempts without a result", sum(not job.did_the_work for job in release.world.jobs.values()))
        yield Figure("  runs without exactly one result", release.runs_in_error, "", 0)


class Release:
    """A first campaign with no estimates, under default settings. The busiest node's first machine fails every job."""

    def __init__(self, seed, size=RELEASE_SIZE):
        self.rng = rng = random.Random(seed)
        testbeds = [Testbed(f"{node}-{port:02}", node, "lab", port) for port, nodes in enumerate(LAB) for node in nodes]
        self.world = World(rng, Lab(testbeds), set(), PACE)
        lab = self.world.lab
        # Each node gets work in step with its machines, so that every pool's losses count.
        nodes = [node for node in nodes_of(LAB) for _ in lab.machines_of(node)]
        specs = [
            Spec(nodes[job % len(nodes)], "perf", "perf", "master", {"suite": str(job)})
            for job in range(size // _REPEATS)
        ]
        self.seconds = {spec.inputs["suite"]: rng.randint(2 * HOUR, 12 * HOUR) for spec in specs}
        self.fails = {suite: rng.random() < _HONEST_FAILURES for suite in self.seconds}
        runs = [Run(number, spec, 5) for number, spec in enumerate(specs * _REPEATS)]
        self.world.faulty.add(lab.machines_of("2n-icx")[0])
        self.breaks_at = rng.randint(48, 120) * HOUR
        self.manager = Manager(self.world, Policy(), runs, self._make_job)

    def play(self):
        while not self.manager.is_done:
            if self.world.now == self.breaks_at:
                self.world.until["broken builds"] = self.breaks_at + _NIGHT
            self.world.step()
            for _ in self.manager.work():
                pass

    @property
    def runs_in_error(self):
        run_of = self.manager.requests.run_of
        tested = Counter(run_of[job.hfr_id] for job in self.world.jobs.values() if job.did_the_work)
        return sum(tested[run.number] != 1 or not run.has_result for run in self.manager.runs)

    @property
    def over_bound(self):
        """The bound is the busiest pool's tests and set-up, spread evenly over its good machines.

        The night is added only as far as the pool's longest run cannot bridge it.
        """
        lab, bounds = self.world.lab, []
        for pool in {lab.pool_of(node) for node in lab.nodes}:
            seconds = [self.seconds[run.spec.inputs["suite"]] for run in self.manager.runs if run.spec.node in pool]
            good = {machine for node in pool for machine in lab.machines_of(node)} - self.world.faulty
            bounds.append((sum(seconds) + len(seconds) * PACE.setup[0]) / len(good) + max(0, _NIGHT - max(seconds)))
        return self.world.now / max(bounds)

    def _make_job(self, run, hfr_id):
        suite = run.spec.inputs["suite"]
        fate = "lost runners" if self.rng.random() < _RUNNERS_LOST else "failure" if self.fails[suite] else "success"
        return self.world.add_job(run.spec.node, hfr_id, self.seconds[suite], fate)
