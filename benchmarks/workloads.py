"""The labs and plans that the benchmarks share."""

import itertools
import time
from contextlib import contextmanager

from hfr_celery.core.lifecycle import dispatching, following, states
from hfr_celery.core.model.attempts import WorkflowRun
from hfr_celery.core.model.stays import Stay
from hfr_celery.simulator import Fate
from tests.sites import NAME, entry, free_ports, open_site, suites
from tests.waiting import wait_until

# The shape of CSIT's lab: 17 machines, three of them shared between two nodes.
LAB = [
    *[("2n-emr", "3n-emr")] * 2,
    ("2n-gnr", "3n-gnr"),
    *[("2n-icx",)] * 3,
    *[("2n-spr",), ("3n-icx",)] * 2,
    *[(node,) for node in ("2n-grc", "2n-zn2", "3n-alt", "3n-oct", "3n-srf", "3na-spr", "3nb-spr")],
]
LARGE_LAB = [(f"2n-k{number}",) for number in range(40) for _ in range(5)]
RELEASE_SIZE = 708

# With all that CSIT's HFR needs, and its shortest tick.
SETTINGS = {
    "logging_level": "INFO",
    "sleep_interval": 5,
    "settle_time": 10,
    "re_run_cancelled": True,
    "oper_data": "oper/data.json",
    "csv_data": "oper/data.csv",
    "testbed_data": "oper/testbeds.csv",
}


def nodes_of(machines):
    return list(dict.fromkeys(itertools.chain(*machines)))


def write_plan(site, entries):
    parameters = {"name": NAME, "ref": "master", "needed_params": list(entries[0]["inputs"])}
    workflows = {"perf": {"runs": entries, "parameters": parameters}}
    site.write("run_conf.yaml", {"workflows": workflows, "parameters": {"queuing": "mixed"}})


def spread(count, machines=LAB, **options):
    """Entries for `count` runs, dealt out over the nodes, with a dozen suites to an entry."""
    names, nodes = suites(count), itertools.cycle(nodes_of(machines))
    return [entry(next(nodes), names[first : first + 12], **options) for first in range(0, count, 12)]


@contextmanager
def service(machines=LAB, lab=None, **settings):
    """A site whose `hfr serve` is up. Unless `lab` says otherwise, its jobs last until they are told to end."""
    with open_site(machines, {"fate": Fate.HELD} | (lab or {}), **SETTINGS | settings) as site:
        (site.port,) = free_ports(1)
        site.serving = site.start("serve", "--port", site.port)
        wait_until(lambda: site.read(lambda store: "export" in store.notices.pulses()))
        yield site


def bring_to_midway(site, count, finished, estimate=240, **options):
    """Submits `count` runs, gives the first of them a past, and lets the next ones fill the lab."""
    site.hfr("pause")
    write_plan(site, spread(count, estimate=estimate, **options))
    site.hfr("submit")
    site.read(lambda store: play_past(store, finished))
    site.hfr("resume")
    wait_until(lambda: len(site.lab.jobs.on_machines) == len(site.lab.machines))


def play_past(store, count, start=1, seconds=14400):
    """Through the core's own rules, since running so many jobs on the lab would take hours."""
    lab, at = store.lab.layout(), store.control.conditions()
    for first in range(start, start + count, 1000):
        transaction = store.runs.transaction()
        for run in transaction.load(range(first, min(first + 1000, start + count))):
            conclusion = "success" if run.number % 20 else "failure"
            play_run(run, lab, at, lab.machines_of(run.spec.node)[0], conclusion, seconds)
        transaction.commit()


def play_run(run, lab, at, machine, conclusion, seconds=14400):
    began = time.time() - seconds
    states.start(run, f"{run.number:010}", began, machine, lab.testbed_name(machine))
    attempt, url = run.current, f"https://github.example.org/acme/lab/actions/runs/{run.number}"
    attempt.sent_at, attempt.id_input = began, "hfr_run_id"
    dispatching.accepted(run, attempt, WorkflowRun(10**10 + run.number), at)
    following.record_stays(run, attempt, [Stay(machine, began, at.now)], at)
    report = WorkflowRun(10**10 + run.number, url, f"{run.name}-{attempt.hfr_id}", "completed", conclusion, 1)
    following.reported(run, attempt, report, "", at)
    attempt.is_unassessed = False  # or a worker would assess them all at once, which no real lab asks for
