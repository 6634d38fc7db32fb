"""GitHub and the lab, reduced to what the core can tell about them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from hfr_celery.core.blocking.failures import Failure, FailureKind
from hfr_celery.core.model.attempts import WorkflowRun
from hfr_celery.core.model.job_endings import Interruption, JobEnding
from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.core.model.machines import OwnFiles

OWN_FILES = OwnFiles("0")
NODES = ("a", "b", "c")
SLOT_NODE = "cloud"
NEVER_LAND = ("stuck", "deaf", "immortal")  # and obey a cancel, only a force-cancel, or neither
_ANYWHERE = ("failure", "cancelled", "killed", "odd", "deleted", "lost runners", "startup failures", "time-outs")
_CONCLUSIONS = {"killed": "failure", "odd": "evaporated", "deleted": "success", "time-outs": "cancelled"}
_TROUBLE_ENDS = 120  # after this, nothing more breaks that would keep a campaign from ending


class Pace(NamedTuple):
    """Seconds. A pair is a range."""

    step: int = 1
    setup: tuple = (1, 3)
    test: tuple = (13, 18)
    early_failure: int = 1
    retry: int = 3
    publish: tuple = (0, 2)
    patience: int = 150  # for which a job looks for a testbed
    time_limit: int = 60  # of a job on an assigned testbed


@dataclass
class Job:
    id: int
    node: str
    hfr_id: str  # empty for somebody else's
    fate: str
    created_at: int
    visible_at: int
    next_at: int  # when it next does something
    takes: int
    phase: str = "setup"  # then looking, calibrating, testing and publishing
    machine: str | None = None
    given: str | None = None  # the machine that its dispatch named
    tried: list = field(default_factory=list)  # in this round of looking
    is_spoiled: bool = False  # by a bad machine or a broken build
    outcome: str = "failure"
    conclusion: str | None = None
    ended_at: int = 0
    deleted: bool = False
    attempt: int = 1
    did_the_work: bool = False
    lost_reservation: bool = False
    has_released: bool = False  # the machine that it was given
    waited: int = 0

    @property
    def file(self):
        return OWN_FILES.run(self.hfr_id) if self.given else f"run-{self.id}"

    def report(self):
        status = "completed" if self.conclusion else "odd" if self.fate == "odd" else "in_progress"
        status = "queued" if self.given and self.phase == "setup" and not self.conclusion else status
        run = WorkflowRun(self.id, status=status, conclusion=self.conclusion, run_attempt=self.attempt)
        if self.conclusion:
            run.created_at, run.updated_at = _iso(self.created_at), _iso(self.ended_at)
        return run

    def ending(self):
        timed_out = self.fate == "time-outs" and self.phase == "publishing"
        return JobEnding(
            "test", "", self.ended_at - self.created_at, Interruption.TIME_OUT if timed_out else None, True
        )


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@dataclass
class World:
    """`troubles` names the faults that can happen in this campaign."""

    rng: object
    lab: Lab
    troubles: set
    pace: Pace = field(default_factory=Pace)
    now: int = 0
    jobs: dict = field(default_factory=dict)
    live: list = field(default_factory=list)
    reservations: dict = field(default_factory=dict)
    faulty: set = field(default_factory=set)
    uncalibrated: set = field(default_factory=set)
    until: dict = field(default_factory=dict)  # when each passing fault ends; a machine's is its time out of sight
    wiped: set = field(default_factory=set)  # the reservation files that reboots took
    wasted: int = 0  # machine-seconds that gave no result

    @classmethod
    def at_random(cls, rng, troubles):
        testbeds = [
            Testbed(f"{node}-{rng.random()}", node, "host", port)  # so each node has a picking order of its own
            for port in range(rng.randint(1, 5))
            for node in rng.sample(NODES, rng.randint(1, 2))
        ]
        world = cls(rng, Lab(testbeds), troubles)
        for machine in world.lab.on_machine:
            if world.meets("faulty machines", 0.3):
                world.faulty.add(machine)
            elif world.meets("uncalibrated machines", 0.3):
                world.uncalibrated.add(machine)
        return world

    def meets(self, trouble, chance):
        return trouble in self.troubles and self.rng.random() < chance

    def has(self, fault):
        return self.now < self.until.get(fault, 0)

    def failure(self, *, of_probe=False):
        """What keeps a request from getting its answer, if anything."""
        if self.has("rate limits"):
            stated = self.until["rate limits"] - self.now if self.rng.random() < 0.8 else None
            return Failure(FailureKind.RATE_LIMITED, "403", stated)
        if self.has("refused tokens"):
            return Failure(FailureKind.TOKEN_REFUSED, "401")
        if self.has("outages") or (not of_probe and self.meets("failed requests", 0.1)):
            return Failure(FailureKind.UNANSWERED, "502")
        return None

    def dispatch_failure(self):
        if self.has("blocked workflows"):
            return Failure(FailureKind.REFUSED, "422")
        if self.has("edited workflows") or self.meets("refusals", 0.05):
            return Failure(FailureKind.INPUTS_REFUSED, "422")
        if self.meets("refusals", 0.05):
            return Failure(self.rng.choice([FailureKind.NOT_SENT, FailureKind.WRONG_PROTOCOL]), "4xx")
        return Failure(FailureKind.UNANSWERED, "502") if self.meets("lost requests", 0.15) else None

    def add_job(self, node, hfr_id="", takes=None, fate=None, given=None):
        rng, fates = self.rng, (*_ANYWHERE, *(() if node == SLOT_NODE else NEVER_LAND))
        fate = fate or next((fate for fate in fates if hfr_id and self.meets(fate, 0.08)), "success")
        lag = rng.randint(8, 20) if self.meets("very late titles", 0.3) else rng.randint(0, 2)
        lands_at, takes = self.now + rng.randint(*self.pace.setup), takes or rng.randint(*self.pace.test)
        job = Job(len(self.jobs) + 1, node, hfr_id, fate, self.now, self.now + lag, lands_at, takes, given=given)
        self.jobs[job.id] = job
        self.live.append(job)
        return job

    def cancel(self, job, force):
        if not job.conclusion and job.fate != "immortal" and (force or job.fate != "deaf"):
            self._release(job)
            self._end(job, job.outcome if job.phase == "publishing" else "cancelled")

    def step(self):
        self.now += self.pace.step
        if self.troubles:
            self._make_trouble()
        for job in self.rng.sample(self.live, len(self.live)):
            if self.now >= job.next_at and job.fate not in NEVER_LAND:
                getattr(self, f"_after_{job.phase}")(job)

    def _make_trouble(self):
        rng = self.rng
        if self.now > _TROUBLE_ENDS:
            self.faulty.clear()
            self.uncalibrated.clear()
        else:
            for fault in ("rate limits", "refused tokens", "blocked workflows", "edited workflows", *BUILD_FAULTS):
                if self.meets(fault, 0.02):
                    self.until[fault] = self.now + rng.randint(1, 30)
        if self.meets("outages", 0.02):
            self.until["outages"] = self.now + rng.randint(1, 15)
        if self.meets("hidden machines", 0.03):
            self.until[rng.choice(list(self.lab.on_machine))] = self.now + rng.randint(1, 12)
        if self.meets("reboots", 0.02):
            self.reboot(rng.choice(list(self.lab.on_machine)), rng.randint(1, 3))
        if self.meets("other people", 0.02):
            self.add_job(rng.choice(self.lab.nodes))
        if self.meets("re-runs by hand", 0.02):
            self._rerun_by_hand()

    def reboot(self, machine, seconds):
        """It loses its reservation, and the job on it goes on."""
        self.until[machine] = self.now + seconds
        for job in self.live:
            if (job.machine == machine and job.phase == "testing") or (job.given == machine and job.phase == "setup"):
                job.lost_reservation = True
                self.wiped.update(self.reservations.pop(machine, ()))

    def _rerun_by_hand(self):
        ended = [job for job in self.jobs.values() if job.conclusion and not job.deleted and job.attempt == 1]
        ended = [job for job in ended if not job.given]  # such a workflow refuses a re-run
        if ended:
            job = self.rng.choice(ended)
            job.conclusion, job.machine, job.phase, job.fate, job.waited = None, None, "setup", "success", 0
            job.attempt, job.next_at, job.lost_reservation = 2, self.now + 1, False
            self.live.append(job)

    def _after_setup(self, job):
        job.is_spoiled = self.has("broken builds") or job.fate == "broken builds"
        if job.fate == "startup failures":
            self._end(job, "startup_failure")
        elif job.fate == "lost runners" or self.has("missing builds"):
            self._end(job, "failure")
        elif job.node == SLOT_NODE:
            self._begin_testing(job)
        elif job.given:
            job.machine, job.is_spoiled = job.given, job.is_spoiled or job.given in self.uncalibrated
            self._begin_testing(job)
        else:
            self._after_looking(job)

    def _after_looking(self, job):
        free = (m for m in self.lab.machines_of(job.node) if m not in self.reservations and m not in job.tried)
        if machine := next(free, None):
            job.machine, self.reservations[machine] = machine, (job.file,)
            if machine in self.uncalibrated:
                job.phase, job.next_at = "calibrating", self.now + self.pace.early_failure
            else:
                self._begin_testing(job)
        elif job.waited > self.pace.patience:
            self._end(job, "failure")
        else:
            job.phase, job.tried, job.next_at = "looking", [], self.now + self.pace.retry
            job.waited += self.pace.retry

    def _after_calibrating(self, job):
        job.tried.append(job.machine)
        self.wasted += self.pace.early_failure
        self._release(job)
        self._after_looking(job)

    def _begin_testing(self, job):
        job.is_spoiled |= job.machine in self.faulty
        job.phase, job.next_at = "testing", self.now + (self.pace.early_failure if job.is_spoiled else job.takes)

    def _after_testing(self, job):
        job.outcome = "failure" if job.is_spoiled else _CONCLUSIONS.get(job.fate, job.fate)
        job.did_the_work |= job.attempt == 1 and not job.is_spoiled and job.outcome != "cancelled"
        self.wasted += self.pace.early_failure * job.is_spoiled
        if job.fate == "killed":
            job.machine = None
        self._release(job)
        job.phase, job.next_at = "publishing", self.now + self.rng.randint(*self.pace.publish)

    def _after_publishing(self, job):
        job.deleted = job.fate == "deleted"
        self._end(job, job.outcome)

    def _release(self, job):
        if job.given:
            if job.machine and self.reservations.get(job.given) == (job.file,) and self.meets("early releases", 0.7):
                del self.reservations[job.given]
                job.has_released = True
        elif job.machine and not job.lost_reservation:
            assert self.reservations.pop(job.machine) == (job.file,)
        job.machine = None

    def _end(self, job, conclusion):
        job.conclusion, job.ended_at = conclusion, self.now
        self.live.remove(job)


BUILD_FAULTS = ("broken builds", "missing builds")
