"""Following 200 runs while every request to GitHub takes 1.5 s."""

import time

from benchmarks.measuring import Figure
from hfr_celery.simulator import Fate
from tests.sites import entry, open_site, suites
from tests.waiting import wait_until

_RUNS, _LATENCY, _TICK = 200, 1.5, 10


def figures():
    for others in (0, 4):
        with open_site([], {"fate": Fate.HELD}, slots={"2n-icx": _RUNS}, sleep_interval=_TICK) as site:
            yield from _follow(site, others)


def _follow(site, others):
    """`others` is how many of other people's runs GitHub lists for each of HFR's."""
    github, jobs = site.lab.github, site.lab.jobs
    github.faults.after_dispatch = lambda _: jobs.add_other_runs(others)
    site.plan(entry(suite=suites(_RUNS)))
    site.start("run")
    wait_until(lambda: site.states().count("running") == _RUNS, 120)
    github.faults.latency = _LATENCY
    github.calls.clear()
    time.sleep(3 * _TICK)
    yield Figure(f"requests on a tick, among {others * _RUNS} other runs", len(github.calls) / 3, "", 15)
    yield Figure("  those that GitHub charges for", github.charged_reads / 3)
    ended, began = list(jobs)[::5], time.time()
    for job in ended:
        job.kill("success")
    wait_until(lambda: site.states().count("finished") == len(ended), 20 * _TICK)
    yield Figure(f"  ticks until the ends of {len(ended)} runs are noticed", (time.time() - began) / _TICK, "", 2)
