"""A steps worker that is frozen or cut off has stopped its steps before their machine goes to anybody else."""

import os
import signal
import sys

import pytest
import redis

from hfr_celery.queues import Task
from tests.integration.campaigns.test_steps_in_campaigns import experiment, shell, sleeper
from tests.unit.steps.harness import is_gone
from tests.waiting import wait_until

WORKER = """
import signal, threading, redis
from hfr_celery.service.stages.runner import run_due_stage
from hfr_celery.tasks.base import worker_context

def cut_off(*_):  # no request arrives any more, and none fails
    redis.connection.AbstractConnection.send_packed_command = lambda *_, **__: threading.Event().wait()

signal.signal(signal.SIGUSR1, cut_off)
worker = threading.Thread(target=run_due_stage, args=[worker_context(), 1])
worker.start()
worker.join()
"""
# The first copy and its daemon hold a lock and ignore SIGTERM. A second copy beside either of them fails.
ONE_AT_A_TIME = """
cd @[Params.folder]
[ ! -e lock ] || exec flock -n lock true
trap '' TERM; exec 9>lock; flock 9; setsid sleep 600 & touch began; sleep 600
"""


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGUSR1], ids=["frozen", "cut off"])
def test_steps_have_stopped_before_they_start_over_elsewhere(make_engine, fault):
    engine = make_engine()
    site = engine.site
    site.testcase("case", shell(ONE_AT_A_TIME), shell("echo cleaning up", NoStop=True))
    engine.deliveries = lambda task: [] if task is Task.RUN_STEPS else [0]
    engine.start(experiments=[experiment(Parameters={"folder": str(site.folder)})]).reaches("running")
    worker = site.start("-c", WORKER, program=sys.executable)
    wait_until((site.folder / "began").exists, 60)

    os.kill(worker.process.pid, fault)
    engine.deliveries = lambda task: [0]

    [run] = engine.finish()
    assert [attempt.overall_verdict for attempt in run.attempts] == ["Cancel", "NotSet"], run.history
    assert any("is gone or was cut off" in event.reason for event in run.history)
    os.kill(worker.process.pid, signal.SIGCONT)
    first_log = site.folder / ".hfr" / "runs" / run.attempts[0].hfr_id / "experiment.log"
    wait_until(lambda: "verdict Cancel" in first_log.read_text() if first_log.exists() else False)
    assert "lease has lapsed" in first_log.read_text()
    assert "cleaning up" not in first_log.read_text()
    assert engine.run() == run


def test_steps_that_an_outage_of_redis_has_stopped_start_over_without_using_a_re_run(make_engine, redis_url):
    engine = make_engine(nr_of_re_runs=0)
    began = engine.site.folder / "began"
    engine.site.testcase("case", shell(f"[ -e {began} ] && exit; touch {began}; echo pid=$$; exec sleep 600"))
    command = sleeper(engine.start(experiments=[experiment(node=None)]))

    with redis.Redis.from_url(redis_url) as client:
        client.client_pause(60_000, all=False)
        wait_until(lambda: is_gone(command.pid))
        client.client_unpause()

    [run] = engine.finish()
    assert ([attempt.overall_verdict for attempt in run.attempts], run.re_runs) == (["Cancel", "NotSet"], 0)
    assert any("cut off from Redis" in event.reason for event in run.history)
