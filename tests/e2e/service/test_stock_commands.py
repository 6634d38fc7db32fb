"""`celery worker`, `beat`, `call` and `result`, with nothing more."""

import shutil
import sys
from ast import literal_eval
from pathlib import Path

from hfr_celery.core.model.runs import State
from hfr_celery.local.redis_programs import find_program
from hfr_celery.simulator import Fate
from tests.e2e.service.clients import APP, call, one_run, result, start_stock
from tests.sites import entry, free_ports, suites
from tests.waiting import wait_until

ROOT = Path(__file__).parents[3]
WATCHES = "this worker now watches the testbeds"


def test_every_run_completes_once_although_the_watching_worker_is_killed(site):
    site.lab.jobs.script(Fate.HELD)  # so that the campaign cannot end before the kill
    workers = [start_stock(site, "worker", "--hostname", name) for name in ("one", "two")]
    beats = [start_stock(site, "beat") for _ in range(2)]
    call(site, "hfr.enqueue_run", **one_run(suite=suites(8)))
    wait_until(lambda: len(site.lab.jobs.dispatched) >= 3 and site.lab.jobs.dispatched[0].testbed, 60)

    survivor, watcher = sorted(workers, key=lambda worker: WATCHES in worker.output)
    watcher.process.kill()
    site.lab.jobs.dispatched[0].finish("success")
    site.hfr("wait")

    assert site.completed_suites() == suites(8)
    assert len(site.lab.jobs.dispatched) == 8
    assert [row["HFR conclusion"] for row in site.rows()] == ["success"] * 8
    assert WATCHES in survivor.output
    assert [running.process.poll() for running in (survivor, *beats)] == [None] * 3


def test_work_sent_without_an_app_option_while_the_workers_are_down_is_taken_up_when_they_return(site):
    shutil.copy(ROOT / "celeryconfig.py", site.folder)
    site.plan(entry(suite="@[Params.suite]", repeat=2))
    task_id = call(site, "hfr.enqueue_plan", app=(), params={"suite": "#late"})

    start_stock(site, "worker")
    start_stock(site, "beat")

    answer = literal_eval(result(site, task_id, app=()).stdout)
    assert answer.pop("campaign").startswith("run_conf-")
    assert answer == {"added": 2, "kept": 0, "first": 1, "last": 2}
    wait_until(lambda: site.completed_suites() == ["#late"] * 2)


def test_a_request_whose_worker_is_killed_is_carried_out_by_the_next(site, client):
    worker = start_stock(site, "worker")
    start_stock(site, "beat")
    site.lab.github.faults.latency = 600  # the request is checked against the workflow
    sent = client.send_task("hfr.enqueue_run", kwargs=one_run())
    wait_until(lambda: site.lab.github.calls, 60)
    worker.stop()
    site.lab.github.faults.latency = 0

    start_stock(site, "worker")

    assert sent.get(60)["added"] == 1
    assert len(site.states()) == 1


def test_a_request_is_not_lost_with_a_worker_that_dies_as_it_takes_it(site, client):
    dying = "import os, celery.__main__, celery.signals; "
    dying += "celery.signals.task_received.connect(lambda **_: os._exit(1), weak=False); celery.__main__.main()"
    sent = client.send_task("hfr.enqueue_run", kwargs=one_run(), priority=5, countdown=1)
    assert site.start("-c", dying, *APP, "worker", "-Q", "celery", program=sys.executable).wait() == 1

    start_stock(site, "worker")
    start_stock(site, "beat")

    assert sent.get(60)["added"] == 1


def test_beat_is_healthy_as_soon_as_it_has_started(site):
    site.configure(sleep_interval=3600)
    start_stock(site, "beat")
    wait_until(lambda: site.call("hfr", "health", "beat").returncode == 0)


def test_a_request_that_is_delivered_twice_is_carried_out_once(site, client):
    def deliver_twice(task, **arguments):
        for _ in range(2):
            sent = client.send_task(task, kwargs=arguments, task_id=f"one {task}")
        return sent.get(60)

    site.lab.jobs.fate = Fate.HELD
    worker = start_stock(site, "worker")

    assert deliver_twice("hfr.enqueue_run", **one_run(suite=suites(4)))["added"] == 4
    assert deliver_twice("hfr.cancel_run", run=4) == {"cancelled": 4}

    wait_until(lambda: site.read(lambda store: store.requests.any_waiting()) is False)
    worker.process.terminate()  # it first finishes what it has taken
    assert worker.wait() == 0
    assert site.states()[2:] == [State.QUEUED, State.FINISHED]
    assert site.read(lambda store: store.notices.refusals()) == []


def test_a_worker_and_beat_go_on_after_a_redis_with_a_password_is_killed_and_restarted(make_site):
    site, (port,) = make_site(logging_level="DEBUG"), free_ports(1)
    settings = site.folder / "redis.conf"
    settings.write_text(f"bind 127.0.0.1\nport {port}\nrequirepass hush@hush\nappendonly yes\nappendfsync always\n")
    site.variables["HFR_REDIS_URL"] = f"redis://:hush%40hush@127.0.0.1:{port}/3"
    site.lab.jobs.script(Fate.HELD)
    redis = site.start(settings, program=find_program())
    worker, beat = (start_stock(site, command, "--loglevel", "DEBUG") for command in ("worker", "beat"))
    wait_until(lambda: WATCHES in worker.output, 60)
    call(site, "hfr.enqueue_run", **one_run(suite=suites(2)))
    wait_until(lambda: site.states() == [State.RUNNING, State.QUEUED])

    redis.stop()
    wait_until(lambda: "no tick was sent" in beat.output, 60)
    site.lab.jobs.dispatched[0].finish("success")
    site.start(settings, program=find_program())

    wait_until(lambda: site.states() == [State.FINISHED] * 2, 60)
    assert site.completed_suites() == suites(2)
    stored = b"".join(path.read_bytes() for path in site.folder.glob("appendonlydir/*"))
    for secret in ("hush", site.lab.github.token, site.lab.machines[0].password):
        assert secret not in worker.output + beat.output
        assert secret.encode() not in stored
