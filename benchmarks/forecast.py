"""The forecast against the real finish. It is taken once every job has run once; durations vary by 20% either way."""

import random
import time

from benchmarks.measuring import Figure
from benchmarks.workloads import LAB, nodes_of, service, write_plan
from hfr_celery.simulator import Fate, Timing
from tests.sites import entry, suites
from tests.waiting import wait_until

_SEEDS, _JOBS_PER_NODE, _REPEATS = (1, 2, 3), 3, 5


def figures():
    for seed in _SEEDS:
        yield Figure(f"error in the time left, seed {seed}", 100 * _error(random.Random(seed)), "%", 10)


def _error(rng):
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
