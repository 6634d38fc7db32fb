"""Real workers, on a Redis whose clock is set and from which they are cut off."""

import os
import random
from contextlib import ExitStack, closing, contextmanager, nullcontext
from unittest.mock import patch

from hfr_celery.core.model.runs import State
from hfr_celery.service.queries import health
from hfr_celery.simulator import Fate
from tests.redis_faults import HOUR, Cable, RedisWithClock
from tests.sites import entry, suites
from tests.waiting import wait_until

SEED = 12
FATES = {"2n-icx": Fate.HELD, "2n-waiting": Fate.NEVER_RESERVES}
WATCHES = "this worker now watches the testbeds"


class Deployment:
    """Two control workers, each on a cable of its own."""

    def __init__(self, site, server, cables):
        self.site, self.jobs, self._cables = site, site.lab.jobs, cables
        self._controls = [self._start("control", HFR_REDIS_URL=cable.url) for cable in cables]
        site.variables["HFR_REDIS_URL"] = server.url
        self._start("export")
        self._start("steps")
        self._start("beat")
        wait_until(lambda: site.read(lambda store: len(store.notices.pulses()) == 4), 90)

    def goes_on(self):
        """A job ends, a tick finds that out from GitHub, and another job takes the machine."""
        finished = self.site.states().count(State.FINISHED)
        wait_until(lambda: self.jobs.on_machines, 90)[0].finish()
        wait_until(lambda: self.site.states().count(State.FINISHED) > finished and self.jobs.on_machines, 90)

    @contextmanager
    def watcher_cut_off(self):
        logs = enumerate(control.output.splitlines() for control in self._controls)
        _, watching = max((line, place) for place, log in logs for line in log if WATCHES in line)  # the latest
        self._cables[watching].cut()
        yield
        self._cables[watching].mend()

    def _start(self, role, **variables):
        with patch.dict(self.site.variables, variables):
            return self.site.start("role", role)


def test_no_run_is_stalled_cancelled_or_repeated_by_clock_steps_and_a_partition(make_site):
    machines = [("2n-icx",), ("2n-waiting",), ("2n-held",)]
    site = make_site(machines, {"fate": lambda inputs: FATES[inputs["node"]]}, settle_time=60, max_waiting_time=60)
    steps = random.Random(SEED).sample([-HOUR, 11 * HOUR, -11 * HOUR, 3 * HOUR], 4)
    held, gate = site.lab.machines[2], site.folder / "gate"
    os.mkfifo(gate)
    site.testcase("case", {"Task": "Run.CliExecute", "Config": {"CWD": ".", "Parameters": f"cat {gate}"}})
    experiment = {"name": "long", "descriptor": {"TestCases": ["case"], "ReservationTime": 60}}
    site.plan(entry("2n-waiting"), entry(suite=suites(len(steps) + 1)), experiments=[experiment])
    with ExitStack() as cleanup:
        server = cleanup.enter_context(closing(RedisWithClock()))
        cables = [cleanup.enter_context(closing(Cable(server.socket))) for _ in range(2)]
        cleanup.callback(site.close)
        cleanup.callback(lambda: print(*(log.read_text() for log in site.folder.glob("*.log"))))  # shown on a failure
        deployment = Deployment(site, server, cables)
        site.hfr("testbed", "hold", held.testbeds["2n-held"], "--reason", "repairs", "--for", "2h")
        site.hfr("submit")
        wait_until(lambda: held.reserved and site.states().count(State.RUNNING) == 2, 90)

        for place, step in enumerate(steps):
            with deployment.watcher_cut_off() if place == 2 else nullcontext():
                server.step_clock(step)
                deployment.goes_on()

        wait_until(lambda: site.read(lambda store: health.check(store)[0]), 90)
        gate.write_text("")
        for job in site.lab.jobs:
            job.finish()
        site.hfr("wait")

        assert [record["data"]["nr_of_runs"] for record in site.records()] == [1] * (len(steps) + 3)
        assert [job.conclusion for job in site.lab.jobs] == ["success"] * (len(steps) + 2)
        assert not any(job.cancel_requests or job.evicted for job in site.lab.jobs)
        assert all(row["Duration"].startswith(("0:0", "00:0")) for row in site.rows())
        assert [use.end for use in held.uses] == [None]
