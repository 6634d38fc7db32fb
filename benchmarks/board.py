"""The board's requests, while runs keep changing."""

from functools import partial

import requests

from benchmarks.measuring import Figure, seconds_of
from benchmarks.workloads import RELEASE_SIZE, bring_to_midway, service
from tests.waiting import wait_until

_OF_THE_PAGE = (
    *("/", "/api/status", "/api/testbeds", "/api/forecast", "/api/timeline", "/api/runs"),
    *("/api/runs?q=icx&state=queued", "/api/runs/1", "/metrics", "/healthz"),
)
_DOWNLOADS = ("/api/exports/data.csv", "/api/exports/data.json", "/api/reports/html")


def figures():
    for count in (RELEASE_SIZE, 10_000):
        with service() as site, requests.Session() as session:
            session.trust_env = False
            bring_to_midway(site, count, count // 2)
            get = partial(_get, session, f"http://127.0.0.1:{site.port}")
            for path in (*_OF_THE_PAGE, *_DOWNLOADS):
                taken = []
                for _ in range(10):
                    wait_until(lambda: site.lab.jobs.on_machines)[0].finish("success")
                    taken.append(seconds_of(partial(get, path)))
                target = 200 if path in _OF_THE_PAGE else None
                yield Figure(f"GET {path}, {count:,} runs, slowest of 10", max(taken) * 1000, "ms", target)


def _get(session, base, path):
    session.get(base + path, timeout=60).raise_for_status()
