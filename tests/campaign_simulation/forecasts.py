"""Forecasts taken in the course of a campaign of hours-long runs, beside the time at which it really finished."""

import random
from typing import NamedTuple

from hfr_celery.core.forecast.facts import Facts
from hfr_celery.core.forecast.making import make_forecast
from hfr_celery.core.forecast.summary import ALL
from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.core.model.machines import unwatched
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from tests.campaign_simulation.manager import Manager
from tests.campaign_simulation.world import Pace, World

HOUR = 3600
_STEP = 240
_PACE = Pace(step=_STEP, setup=(120, 300), early_failure=600, retry=180, publish=(60, 180), patience=24 * HOUR)
_LOOK_EVERY = 5 * HOUR
# How often each comes to the lab as a whole, and how long it lasts, in hours.
_STOPS, _BROKEN_BUILDS, _OTHERS_JOBS, _DROPOUTS = (150, 1, 15), (300, 2, 10), (60, 1, 6), (100, 0.1, 2)


class Score(NamedTuple):
    """Of one forecast. The shares are of the time that was really left."""

    is_early: bool  # the real finish came before the range
    is_late: bool
    error: float
    width: float

    @property
    def is_within(self):
        return not (self.is_early or self.is_late)


class Campaign:
    """The real rules at work in a world, except while that has the fault "stops"."""

    def __init__(self, world, runs, make_job):
        self.world, self.manager = world, Manager(world, Policy(tick_interval=_STEP), runs, make_job)

    def step(self):
        self.world.step()
        memory = self.manager.memory
        if self.world.has("stops"):
            memory.machines = {name: unwatched(machine, self.world.now) for name, machine in memory.machines.items()}
        else:
            for _ in self.manager.work():
                pass

    def play(self, hours):
        for _ in range(round(hours * HOUR / _STEP)):
            self.step()

    def forecast(self):
        memory = self.manager.memory
        facts = Facts(
            *(memory.conditions(), [], memory.runs, lambda jobs: memory.learned),
            *(memory.machines, memory.holds, memory.streaks),
        )
        return make_forecast(facts).by_campaign[ALL]


def world_of(machines, rng):
    """`machines` has the nodes of each."""
    testbeds = [Testbed(f"{node}-{n:02}", node, "lab", n) for n, nodes in enumerate(machines) for node in nodes]
    return World(rng, Lab(testbeds), set(), _PACE)


def scores(seed, machines, runs_per_machine):
    """Runs take 2 to 12 hours. The seed decides how much they vary, how good the estimates are, and what goes wrong."""
    rng = random.Random(seed)
    world = world_of(machines, random.Random(seed))  # apart, so that a change to the rules meets the same troubles
    campaign, forecasts = Campaign(world, *_plan(rng, world, round(len(machines) * runs_per_machine))), []
    spare = [world.lab.machines_of(node)[0] for node in world.lab.nodes if len(world.lab.machines_of(node)) > 1]
    if spare and rng.random() < 0.3:
        world.faulty.add(rng.choice(spare))
    while not campaign.manager.is_done:
        _make_trouble(rng, world)
        campaign.step()
        if world.now % _LOOK_EVERY == 0 and not world.has("stops"):
            forecasts.append(campaign.forecast())
    return [_score(forecast, world.now) for forecast in forecasts if forecast.finish_at]


def _plan(rng, world, size):
    nodes = [node for node in world.lab.nodes for _ in world.lab.machines_of(node)]
    repeats, variation, bias = rng.randint(2, 6), rng.uniform(0.02, 0.2), rng.lognormvariate(0, 0.15)
    usual = [rng.uniform(2 * HOUR, 12 * HOUR) for _ in range(max(size // repeats, 1))]
    fails, has_estimates = [rng.random() < 0.4 for _ in usual], rng.random() < 0.7
    specs = [Spec(nodes[job % len(nodes)], "perf", "perf", "master", {"suite": str(job)}) for job in range(len(usual))]
    for spec, seconds in zip(specs, usual, strict=True) if has_estimates else ():
        spec.estimate = seconds * bias * rng.lognormvariate(0, 0.15)

    def make_job(run, hfr_id):
        job, luck = int(run.spec.inputs["suite"]), random.Random(f"{bias} {run.number} {len(run.attempts)}")
        fate = "lost runners" if luck.random() < 0.03 else "failure" if fails[job] else "success"
        return world.add_job(run.spec.node, hfr_id, round(usual[job] * luck.lognormvariate(0, variation)), fate)

    return [Run(number, spec, 5) for number, spec in enumerate(specs * repeats)], make_job


def _make_trouble(rng, world):
    def lasting(every, shortest, longest):
        return rng.random() < _STEP / (every * HOUR) and round(rng.uniform(shortest, longest) * HOUR)

    for fault, odds in (("stops", _STOPS), ("broken builds", _BROKEN_BUILDS)):
        if seconds := lasting(*odds):
            world.until[fault] = world.now + seconds
    if seconds := lasting(*_DROPOUTS):
        world.until[rng.choice(list(world.lab.on_machine))] = world.now + seconds
    if seconds := lasting(*_OTHERS_JOBS):
        world.add_job(rng.choice(world.lab.nodes), takes=seconds)


def _score(forecast, finish):
    left = finish - forecast.made_at + _STEP
    return Score(
        finish < forecast.earliest,
        finish > forecast.latest,
        abs(forecast.finish_at - finish) / left,
        (forecast.latest - forecast.earliest) / left,
    )
