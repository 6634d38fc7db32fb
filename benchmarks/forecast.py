"""The forecast against the real finish: through the commands with runs of seconds, and through the core with hours."""

import random
import time
from statistics import fmean, median

from benchmarks.measuring import Figure
from benchmarks.workloads import LAB, RELEASE_SIZE, nodes_of, service, write_plan
from hfr_celery.simulator import Fate, Timing
from tests.campaign_simulation.forecasts import scores
from tests.sites import entry, suites
from tests.waiting import wait_until

_SEEDS, _JOBS_PER_NODE, _REPEATS = (1, 2, 3), 3, 5


# Each is the machines, the runs for each machine, and the seeds. The range's margins were chosen on seeds below 200.
_CAMPAIGNS = {
    "one machine": ([("a",)], 15, range(1000, 1060)),
    "three machines": ([("a",), ("a", "b"), ("b",)], 8, range(2000, 2060)),
    "a release": (LAB, RELEASE_SIZE / len(LAB), range(3000, 3010)),
}


def figures():
    yield from range_figures()
    for seed in _SEEDS:
        yield Figure(f"error in the time left, seed {seed}", 100 * _error(random.Random(seed)), "%", 10)


def range_figures():
    for name, (machines, runs, seeds) in _CAMPAIGNS.items():
        found = [score for seed in seeds for score in scores(seed, machines, runs)]
        outside = 100 * fmean(not score.is_within for score in found)
        yield Figure(f"{name}: finishes outside the range, of {len(found):,} forecasts", outside, "%", 10)
        yield Figure("  median width of the range, of the time left", 100 * median(s.width for s in found), "%")
        yield Figure("  median error in the time left", 100 * median(score.error for score in found), "%")


def _error(rng):
    """The forecast is taken once every job has run once. Durations vary by 20% either way."""
    usual = {(node, suite): rng.uniform(1, 4) for node in nodes_of(LAB) for suite in suites(_JOBS_PER_NODE)}
    timing = Timing(test=lambda inputs: usual[inputs["node"], inputs["suite_gen_params"]] * rng.uniform(0.8, 1.2))
    with service(lab={"timing": timing, "fate": Fate.PASSES}, sleep_interval=0.5) as site:
        write_plan(site, [entry(node, suites(_JOBS_PER_NODE), repeat=_REPEATS) for node in nodes_of(LAB)])
        site.hfr("submit")
        while (answer := site.json("forecast"))["finish_at"] is None:
            time.sleep(1)
        wait_until(lambda: sum(bool(job.conclusion) for job in site.lab.jobs) == len(usual) * _REPEATS, 300)
        finish = max(job.completed_at for job in site.lab.jobs)
        return abs(answer["finish_at"] - finish) / (finish - answer["made_at"])
