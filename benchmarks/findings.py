"""The commands and the board's requests about tests, on two finished campaigns of 500 tests a run."""

import itertools
import random
from functools import partial

import requests

from benchmarks.measuring import Figure, seconds_of
from benchmarks.workloads import LAB, RELEASE_SIZE, nodes_of, play_run, service, write_plan
from hfr_celery.core.findings.sheets import Case, Outcome, sheet_of
from hfr_celery.core.lifecycle import collecting
from hfr_celery.store.sheets import Sheets
from tests.sites import entry
from tests.waiting import wait_until

TESTS = 500
_COMMANDS = (
    *(["tests"], ["tests", "--json"], ["compare", "rc1", "rc2"], ["compare", "rc1", "rc2", "--json"], ["report"]),
    *(["report", "--against", "rc1", "--format", "html"], ["report", "--format", "csv"]),
)


def figures():
    small = dict(_costs(1))
    for what, seconds in small.items():
        yield Figure(f"{what}, {RELEASE_SIZE} runs", seconds * 1000, "ms", 1000 if what.startswith("hfr") else 200)
    for what, seconds in _costs(10):
        yield Figure(
            f"{what}, {10 * RELEASE_SIZE:,} runs", seconds * 1000, "ms", 10_000 if what.startswith("hfr") else 2000
        )


def _costs(scale):
    with service() as site, requests.Session() as session:
        site.hfr("pause")
        for name in ("rc1", "rc2"):
            play_campaign(site, name, _entries(scale), _outcome)
        waivers = [{"test": f"*-case{number}-*", "reason": "known", "ticket": f"T-{number}"} for number in range(50)]
        site.write("waivers.yaml", waivers)
        for command in _COMMANDS:
            yield f"hfr {' '.join(command)}", seconds_of(partial(site.hfr, *command), 3)
        row = site.json("tests")[0]
        job = {key: row[key] for key in ("job", "node")}
        session.trust_env = False
        for path, query in (("/matrix", {}), ("", job | {"all": 1}), ("/outcomes", job | {"test": row["test"]})):
            get = partial(session.get, f"http://127.0.0.1:{site.port}/api/tests{path}", params=query, timeout=60)
            taken = [seconds_of(lambda get=get: get().raise_for_status()) for _ in range(5)]
            yield f"GET /api/tests{path}, slowest of 5", max(taken)


def _entries(scale):
    """As in CSIT's release, two thirds of the runs are repeats, ten to a job."""
    nodes, results = itertools.cycle(nodes_of(LAB)), {"artifact": "junit-*"}
    repeated = [entry(next(nodes), f"#iterative-{n}", repeat=10, results=results) for n in range(48 * scale)]
    return repeated + [entry(next(nodes), f"#coverage-{n}", results=results) for n in range(228 * scale)]


def _outcome(run, testbed, number):
    """One test in a hundred always fails, one is skipped, and any other fails once in 500 tries."""
    name = f"Tests.Vpp.Perf.Ip4.{run.spec.inputs['suite_gen_params'][1:]}.64B-{number % 4 + 1}c-ethip4-case{number}-mrr"
    if number % 100 == 0 or random.random() < 0.002:
        return Case(name, Outcome.FAILED, f"Minimal rate loss ratio {random.random():.4f} does not reach target 0.0")
    return Case(name, Outcome.SKIPPED, "no such NIC") if number % 100 == 1 else Case(name, Outcome.PASSED)


def play_campaign(site, name, entries, case_of, hours=lambda run: 4, options=()):
    """Through the core's own rules, to its end. Dispatching must be paused."""
    write_plan(site, entries)
    site.hfr("submit", "--campaign", name, *options)
    random.seed(name)
    with site.context() as context:
        store, sheets = context.store, Sheets(context.environment.state_dir)
        lab, at = store.lab.layout(), store.control.conditions()
        numbers = [run.number for run in store.runs.all([store.campaigns.get(name)])]
        for first in range(0, len(numbers), 1000):
            transaction = store.runs.transaction()
            for run in transaction.load(numbers[first : first + 1000]):
                machines = lab.machines_of(run.spec.node)
                machine = machines[run.spec.repeat % len(machines)]
                sheet = sheet_of(case_of(run, lab.testbed_name(machine), number) for number in range(TESTS))
                play_run(run, lab, at, machine, "failure" if sheet.failed else "success", 3600 * hours(run))
                sheets.write(run.attempts[-1].hfr_id, sheet)
                collecting.looked(run, run.attempts[-1], at, collecting.Look(sheet.counts))
            transaction.commit()
        wait_until(lambda: not (campaign := store.campaigns.get(name)) or campaign.is_over, 120)
