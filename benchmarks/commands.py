"""Each command and Celery request, from its start to its exit, in mid-campaign."""

import json
from functools import partial

from benchmarks.measuring import Figure, seconds_of
from benchmarks.workloads import RELEASE_SIZE, bring_to_midway, service
from tests.sites import inputs
from tests.waiting import wait_until

_TARGETS = {"--help": 0.25, "check --offline": 0.5, "check": 0.5, "status": 0.5, "forecast": 1}
_READING = ("--help", "check --offline", "check", "status", "show 1", "testbed list", "runs", "forecast", "report")


def figures():
    for count, times in ((RELEASE_SIZE, 7), (100_000, 1)):
        with service(sleep_interval=600) as site:
            bring_to_midway(site, count, count // 2)
            changing = (f"prio 1 {count}", f"cancel {count} --yes", "prio 9 --all", "cancel --all --yes")
            for command in (*_READING, *changing):
                seconds = seconds_of(partial(site.hfr, *command.split()), times if command in _READING else 1)
                target = _TARGETS.get(command) if count == RELEASE_SIZE else None
                yield Figure(f"hfr {command}, {count:,} runs", seconds, "s", target)
                if command == _READING[-1]:
                    yield Figure(f"celery call hfr.enqueue_run, {count:,} runs", _request(site), "s")
            site.serving.process.terminate()
            site.serving.wait()
            seconds = seconds_of(partial(site.hfr, "status"), times)
            yield Figure(
                f"hfr status with HFR stopped, {count:,} runs", seconds, "s", _TARGETS["status"] if times > 1 else None
            )


def _request(site):
    """Until the run is in the queue."""

    def total():
        return site.read(lambda store: store.runs.tally().total)

    def enqueue():
        before, arguments = total(), json.dumps({"workflow": "perf", "inputs": inputs()})
        site.call("celery", "-A", "hfr_celery", "call", "hfr.enqueue_run", "--kwargs", arguments)
        wait_until(lambda: total() > before)

    return seconds_of(enqueue, 3)
