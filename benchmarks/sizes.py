"""Whether the cost of managing follows the size of the campaign, with exports going on all the while."""

import random
import time
from statistics import mean

from benchmarks.measuring import Figure, seconds_of
from benchmarks.workloads import bring_to_midway, service, spread, write_plan
from hfr_celery.service.control import management
from hfr_celery.service.monitor import exporting
from tests.waiting import wait_until

_SMALL, _LARGE = 700, 100_000
_HANDOVERS = 120
_SHORTEST_JOB = 0.5  # a reservation that falls between two looks of the watcher is only learned of from GitHub


def figures():
    small = _costs(_SMALL, 0)
    yield from (Figure(f"{what}, {_SMALL} runs queued", seconds * 1000, "ms") for what, seconds in small.items())
    for state, finished in (("queued", 0), ("finished", _LARGE - _SMALL)):
        for what, seconds in _costs(_LARGE, finished).items():
            limit = 5 if what == "export" else 2 * small[what]
            yield Figure(f"{what}, {_LARGE:,} runs {state}", seconds * 1000, "ms", round(limit * 1000, 1))
    with service() as site:
        write_plan(site, spread(_LARGE))
        yield Figure(f"hfr submit, {_LARGE:,} runs", seconds_of(lambda: site.hfr("submit")), "s", 10)


def _costs(count, finished):
    with service() as site:
        bring_to_midway(site, count, finished, estimate=0.01)  # or each job would seem to leave early
        costs = {"hand-over": mean_handover(site.lab)}
        site.serving.child("beat").suspend()  # or its exports would run beside the one that is timed
        with site.context() as context:
            wait_until(lambda: not context.store.control.backlog("hfr.export"))
            with context.store.control.exclusive("export", wait=60):
                costs["tick"] = seconds_of(lambda: management.tick(context, extra=True), 51)
            return costs | {"export": seconds_of(lambda: exporting.export(context), 3)}


def mean_handover(lab):
    def under_way():
        return [job for job in lab.jobs.on_machines if time.time() - job.reserved_at > _SHORTEST_JOB]

    rng = random.Random(0)
    for _ in range(_HANDOVERS):
        rng.choice(wait_until(under_way)).finish("success")
        time.sleep(rng.uniform(0.1, 0.3))
    wait_until(lambda: len(lab.handovers()) == _HANDOVERS)
    return mean(lab.handover_delays())
