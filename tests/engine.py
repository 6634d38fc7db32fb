"""HFR's real tasks, watcher and Redis in the test's own process, with threads in place of Celery's delivery.

It starts in milliseconds, and can lose, delay and repeat messages. The end-to-end tests use real workers.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from hfr_celery.celery import app
from hfr_celery.config.document import read_document
from hfr_celery.config.environment import Environment
from hfr_celery.queues import Task
from hfr_celery.service.campaigns import finishing
from hfr_celery.service.commands import admission
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import scheduler
from hfr_celery.service.queries.overview import overview
from hfr_celery.store.connection import Store
from hfr_celery.tasks import base, management  # noqa: F401  (registers the tasks)
from hfr_celery.testbeds.watcher import Watcher
from tests.waiting import wait_until


class Engine:
    def __init__(self, site, redis_url, monkeypatch):
        self.site, self.lab = site, site.lab
        site.variables["HFR_REDIS_URL"] = redis_url
        for name in ("HFR_REDIS_URL", *site.lab.environment):
            monkeypatch.setenv(name, site.variables[name])
        monkeypatch.chdir(site.folder)
        self.store = Store(redis_url)
        self.store.check_format()
        self.context = ServiceContext(Environment.read(), self.store, self._send)
        monkeypatch.setattr(base, "worker_context", lambda: self.context)
        self.deliveries = lambda task: [0]  # the delays after which a message arrives
        self.ticks, self.errors = 0, []
        self._threads = ThreadPoolExecutor(100)
        self._watcher = None

    def submit(self, *entries, **more):
        batch = admission.read_request(self.context, read_document(self.site.plan(*entries, **more)), {})
        return admission.submit(self.context, batch)

    def start(self, *entries, **more):
        if entries or more:
            self.submit(*entries, **more)
        on_change = partial(scheduler.machines_changed, self.context)
        self._watcher = Watcher(self.store, self.context.settings.dir_testbeds, on_change)
        self._watcher.start()
        self._threads.submit(self._beat)
        return self

    def run(self, number=1):
        return self.store.runs.get(number)

    def runs(self):
        return list(self.store.runs.all())

    def job(self, index=0):
        """A dispatched job, once there is one."""
        return wait_until(lambda: self.lab.jobs.dispatched[index : index + 1])[0]

    def landed(self, index=0):
        job = self.job(index)
        wait_until(lambda: job.testbed)
        return job

    def reaches(self, state, number=1):
        wait_until(lambda: self.run(number).state == state)
        return self.run(number)

    def alert(self, words):
        return wait_until(lambda: [alert for alert in overview(self.store).alerts if words in alert.text])[0]

    def testbed(self, index=0):
        return wait_until(lambda: overview(self.store).testbeds[index : index + 1])[0]

    def pass_ticks(self, count):
        """For showing that something does not happen."""
        target = self.ticks + count
        wait_until(lambda: self.ticks >= target)

    def finish(self):
        wait_until(lambda: self.errors or finishing.is_finished(self.store), 60)
        return self.runs()

    def stop(self):
        self.context.stopping.set()
        if self._watcher:
            self._watcher.stop()
        self._threads.shutdown()

    def close(self):
        self.stop()
        self.store.close()
        assert not self.errors

    def _beat(self):
        while not self.context.stopping.wait(self.context.settings.sleep_interval):
            self._deliver(Task.TICK, {}, 0)
            self.ticks += 1

    def _send(self, task, arguments):
        for delay in self.deliveries(task) if self._watcher else ():
            with suppress(RuntimeError):  # closing
                self._threads.submit(self._deliver, task, arguments, delay)

    def _deliver(self, task, arguments, delay):
        try:
            if not self.context.stopping.wait(delay):
                app.tasks[task].run(**arguments)
        except Exception as error:
            self.errors.append(error)
