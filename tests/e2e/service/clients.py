"""What users of the service work with: Celery's commands, a Celery client of their own, and Flower's API."""

import json
from contextlib import suppress

import requests

from tests.sites import inputs

APP = ("-A", "hfr_celery")


def start_stock(site, command, *options):
    return site.start(*APP, command, *options, program="celery")


def call(site, task, *, app=APP, **arguments):
    """The real `celery call`. Returns the task's id."""
    sent = site.call("celery", *app, "call", task, "--kwargs", json.dumps(arguments))
    assert sent.returncode == 0, sent.stderr
    return sent.stdout.strip()


def result(site, task_id, *options, app=APP):
    return site.call("celery", *app, "result", task_id, *options)


def one_run(**changes):
    """Arguments for hfr.enqueue_run."""
    return {"workflow": "perf", "inputs": inputs(**changes)}


def get(port, path, **options):
    """None while nothing listens."""
    with suppress(requests.ConnectionError), requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}{path}", timeout=30, **options)
    return None


class Flower:
    def __init__(self, port, password):
        self.port, self._login = port, ("hfr", password)

    def get(self, path):
        return get(self.port, path, auth=self._login)

    def tasks(self):
        return self.get("/api/tasks").json()

    def live_workers(self):
        """Known from their events, so Flower misses none that follow."""
        reply = self.get("/api/workers?status=true")
        return [name for name, is_alive in reply.json().items() if is_alive] if reply else []
