"""A release of hours-long runs on a simulated clock, for tests that script its troubles."""

import random
from collections import Counter

from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.lab import Testbed as Bed
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from tests.campaign_simulation.manager import Manager
from tests.campaign_simulation.world import Pace, World

MINUTE, HOUR = 60, 3600
PACE = Pace(MINUTE, (120, 240), (3 * HOUR, 4 * HOUR), 10 * MINUTE, 180, (60, 120), 24 * HOUR)


class Release:
    """`lab` has a node's name for each machine, and `suites` a node's and a suite's for each run."""

    def __init__(self, lab, suites, fate=lambda run: "success", policy=None, campaign_of=None, **spec):
        testbeds = [Bed(f"{node}{port}", node, "lab", port) for port, node in enumerate(lab)]
        self.world = World(random.Random(1), Lab(testbeds), set(), PACE)
        specs = [Spec(suite[0], "perf", "perf", "master", {"suite": suite}, **spec) for suite in suites]
        runs = [Run(number, spec, 5) for number, spec in enumerate(specs)]
        for run in runs if campaign_of else ():
            run.campaign = campaign_of(run)
        self.fate, self.takes = fate, lambda run: None
        self.manager = Manager(self.world, policy or Policy(tick_interval=MINUTE), runs, self._make_job)
        self.memory, self.runs = self.manager.memory, runs
        self.holds, self.brakes, self.most_jobs = [], set(), 0

    def _make_job(self, run, hfr_id):
        return self.world.add_job(run.spec.node, hfr_id, self.takes(run), self.fate(run))

    def play(self, hours=None):
        """For so many hours, or to its end."""
        end = self.world.now + (hours or 200) * HOUR
        while self.world.now < end and not self.manager.is_done:
            self.world.step()
            list(self.manager.work())
            self.brakes |= {block.kind for block in self.memory.conditions().brakes}
            self.most_jobs = max(self.most_jobs, sum(job.phase != "publishing" for job in self.world.live))
            held = ((name, hold.since, hold.until) for name, hold in self.memory.holds.placed.items())
            self.holds += [hold for hold in held if hold not in self.holds]
        assert hours or self.manager.is_done
        return self

    @property
    def wasted(self):
        return [job for job in self.world.jobs.values() if job.conclusion and not job.did_the_work]

    def assert_each_run_has_one_result(self):
        tested = Counter(self.manager.requests.run_of[j.hfr_id] for j in self.world.jobs.values() if j.did_the_work)
        assert [(tested[run.number], run.has_result) for run in self.runs] == [(1, True)] * len(self.runs)


def suites(node, count, repeat=1):
    return [f"{node}{number}" for number in range(count)] * repeat


def odd_or_even(run):
    return "odd" if run.number % 2 else "even"
