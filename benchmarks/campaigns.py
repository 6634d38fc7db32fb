"""Whole campaigns, judged from the lab's side alone, so that any manager can be given the same work."""

import time
from collections import Counter
from contextlib import contextmanager
from statistics import mean, quantiles

from benchmarks.measuring import Figure, cpu_seconds, megabytes, processes_of
from benchmarks.workloads import LAB, LARGE_LAB, RELEASE_SIZE, SETTINGS, nodes_of, spread, write_plan
from hfr_celery.simulator import Build, Fate, Timing
from tests.sites import BIN, entry, open_site, suites
from tests.waiting import wait_until

HFR_RUN = (BIN / "hfr", "run")
_LONGEST = 400
_IDLE_TIME = 90
_BREAKS_AT, _BROKEN_FOR = 40, 30


def handover(manager=HFR_RUN):
    entries = [entry(node, suites(4)) for node in nodes_of(LAB)]
    with _campaign(manager, LAB, entries, test=(10, 16)) as (lab, figures):
        yield from figures(first_dispatch=4, memory=250)
        yield from _refill(lab, 0.25)


def steady(manager=HFR_RUN):
    with _campaign(manager, LAB, [entry(node, ["#long"]) for node in nodes_of(LAB)], test=(50, 55)) as (lab, figures):
        yield from figures(first_dispatch=4, memory=350)
        yield Figure("reads that GitHub charges for", lab.github.charged_reads, "", 45)
        yield Figure("most logins to one machine", max(machine.logins for machine in lab.machines), "", 2)
        yield Figure("most commands on one machine", max(len(machine.commands) for machine in lab.machines), "", 4)


def scale(manager=HFR_RUN):
    entries = [entry(node, suites(25)) for node in nodes_of(LARGE_LAB)]
    with _campaign(manager, LARGE_LAB, entries, test=(8, 16)) as (lab, figures):
        yield from figures(first_dispatch=8, memory=450)
        yield from _refill(lab, 0.5)


def bad_week(manager=HFR_RUN):
    """A machine fails every job, two runners are lost, some tests fail, and the build is broken for half a minute."""
    machines, test = [("2n-emr", "3n-emr")] * 3 + [("2n-icx",)] * 3 + [("2n-spr",)] * 2, (12, 16)
    entries = [entry(node, suites(14)) for node in nodes_of(machines)]

    def make_trouble(lab):
        lab.machines[3].faulty = True
        lab.jobs.script(
            *(
                {2: Fate.FAILS, 9: Fate.FAILS, 11: Fate.RUNNER_LOST, 20: Fate.RUNNER_LOST}.get(n, Fate.PASSES)
                for n in range(21)
            )
        )
        lab.jobs.build = lambda _: (
            Build.BROKEN if _BREAKS_AT < since_start(lab) < _BREAKS_AT + _BROKEN_FOR else Build.GOOD
        )

    def since_start(lab):
        return time.time() - next((job.created_at for job in lab.jobs.dispatched), time.time())

    with _campaign(manager, machines, entries, test, make_trouble) as (lab, figures):
        yield from figures(first_dispatch=4, memory=350, executor_wait=None)
        yield Figure("jobs that failed without testing", sum(not job.tested for job in lab.jobs.dispatched))


def idle():
    """Every machine is busy, and the tick is the default one."""
    with open_site(LAB, {"fate": Fate.HELD}, **SETTINGS | {"sleep_interval": 30}) as site:
        write_plan(site, spread(RELEASE_SIZE, estimate=240))
        running = site.start("run")
        wait_until(lambda: (site.folder / "oper" / "data.json").exists() and len(site.lab.jobs.on_machines) == len(LAB))
        time.sleep(10)
        processes = processes_of(running)
        before = cpu_seconds(processes)
        time.sleep(_IDLE_TIME)
        yield Figure("all processes, of one core", 100 * (cpu_seconds(processes) - before) / _IDLE_TIME, "%", 2)


@contextmanager
def _campaign(manager, machines, entries, test, prepare=lambda lab: None):
    timing = Timing(queue=0.3, setup=1, test=test, publish=1, retry=3, early_failure=1)
    with open_site(machines, {"timing": timing}, **SETTINGS) as site:
        prepare(site.lab)
        write_plan(site, entries)
        (site.folder / "oper").mkdir()
        site.variables |= {"PATH_CONFIG": "app_conf.yaml", "PATH_OPER": str(site.folder)}
        began, peak = time.time(), 0
        running = site.start(*manager[1:], program=manager[0])
        while running.process.poll() is None and time.time() - began < _LONGEST:
            peak = max(peak, megabytes(processes_of(running)))
            time.sleep(1)
        took, jobs = time.time() - began, site.lab.jobs.dispatched
        if not jobs:
            raise SystemExit(f"the manager dispatched nothing:\n{running.output[-2000:]}")
        planned = Counter((e["inputs"]["node"], suite) for e in entries for suite in e["inputs"]["suite_gen_params"])
        done = Counter((job.node, job.inputs["suite_gen_params"]) for job in jobs if job.tested and job.conclusion)

        def figures(first_dispatch, memory, executor_wait=0):
            yield Figure(f"{planned.total():,} runs on {len(machines)} machines", took, "s")
            yield Figure("runs without a result", (planned - done).total(), "", 0)
            yield Figure("runs doubled", (done - planned).total(), "", 0)
            yield Figure("executors waiting for a testbed", sum(job.executor_wait for job in jobs), "s", executor_wait)
            yield Figure("first dispatch", jobs[0].created_at - began, "s", first_dispatch)
            yield Figure("peak memory of all processes", peak, "MB", memory)

        yield site.lab, figures


def _refill(lab, target):
    delays = lab.handover_delays()
    yield Figure("from a release to the next dispatch, mean", mean(delays), "s", target)
    yield Figure("from a release to the next dispatch, 95th percentile", quantiles(delays, n=20)[-1], "s")
