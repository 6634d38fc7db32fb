"""GitHub and the lab, reduced to what the core can tell about them."""

from dataclasses import dataclass, field

from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.core.model.runs import WorkflowRun

NODES = ("a", "b", "c")
SLOT_NODE = "cloud"
JOB_TIME_LIMIT = 100
NEVER_LAND = ("stuck", "deaf", "immortal")  # and obey a cancel, only a force-cancel, or neither


@dataclass
class Job:
    id: int
    node: str
    hfr_id: str  # empty for somebody else's
    fate: str
    visible_at: int
    lands_at: int
    takes: int
    machine: str | None = None
    ends_at: int | None = None
    conclusion: str | None = None
    deleted: bool = False
    attempt: int = 1
    did_the_work: bool = False
    waited: int = 0

    @property
    def file(self):
        return f"job-{self.id}"

    def report(self):
        status = "completed" if self.conclusion else "odd" if self.fate == "odd" else "in_progress"
        return WorkflowRun(self.id, status=status, conclusion=self.conclusion, run_attempt=self.attempt)


@dataclass
class World:
    """`troubles` names the faults that can happen in this campaign."""

    rng: object
    lab: Lab
    troubles: set
    now: int = 0
    jobs: dict = field(default_factory=dict)
    live: list = field(default_factory=list)
    reservations: dict = field(default_factory=dict)
    hidden_until: dict = field(default_factory=dict)
    outage_until: int = 0

    @classmethod
    def at_random(cls, rng, troubles):
        testbeds = [
            Testbed(f"{node}-{rng.random()}", node, "host", port)  # so each node has a picking order of its own
            for port in range(rng.randint(1, 5))
            for node in rng.sample(NODES, rng.randint(1, 2))
        ]
        return cls(rng, Lab(testbeds), troubles)

    def meets(self, trouble, chance):
        return trouble in self.troubles and self.rng.random() < chance

    @property
    def is_up(self):
        return self.now >= self.outage_until

    def add_job(self, node, hfr_id=""):
        fates = ("failure", "cancelled", "killed", "odd", "deleted", *(() if node == SLOT_NODE else NEVER_LAND))
        fate = next((fate for fate in fates if hfr_id and self.meets(fate, 0.08)), "success")
        lag = self.rng.randint(8, 20) if self.meets("very late titles", 0.3) else self.rng.randint(0, 2)
        number = len(self.jobs) + 1
        job = Job(number, node, hfr_id, fate, self.now + lag, self.now + self.rng.randint(1, 3), self.rng.randint(2, 8))
        self.jobs[number] = job
        self.live.append(job)
        return job

    def cancel(self, job, force):
        if not job.conclusion and job.fate != "immortal" and (force or job.fate != "deaf"):
            self._end(job, "cancelled")

    def step(self):
        self.now += 1
        if self.meets("outages", 0.02):
            self.outage_until = self.now + self.rng.randint(1, 15)
        if self.meets("hidden machines", 0.03):
            self.hidden_until[self.rng.choice(list(self.lab.on_machine))] = self.now + self.rng.randint(1, 12)
        if self.meets("other people", 0.06):
            self.add_job(self.rng.choice(self.lab.nodes))
        if self.meets("re-runs by hand", 0.05):
            self._rerun_by_hand()
        for job in self.rng.sample(self.live, len(self.live)):
            self._live(job)

    def _rerun_by_hand(self):
        ended = [job for job in self.jobs.values() if job.conclusion and not job.deleted and job.attempt == 1]
        if ended:
            job = self.rng.choice(ended)
            job.conclusion, job.machine, job.ends_at, job.fate = None, None, None, "success"
            job.attempt, job.lands_at = 2, self.now + 1
            self.live.append(job)

    def _live(self, job):
        if job.ends_at is None and self.now >= job.lands_at and job.fate not in NEVER_LAND:
            job.machine = next((m for m in self.lab.machines_of(job.node) if m not in self.reservations), None)
            if job.machine:
                self.reservations[job.machine] = (job.file,)
            if job.machine or job.node == SLOT_NODE:
                job.ends_at = self.now + job.takes
            elif job.attempt > 1 and job.waited > JOB_TIME_LIMIT:  # it may be waiting for what its first try left
                self._end(job, "failure")
            else:
                job.waited += 1
        elif job.ends_at is not None and self.now >= job.ends_at:
            job.did_the_work |= job.attempt == 1 and job.fate != "cancelled"
            job.deleted = job.fate == "deleted"
            self._end(job, {"killed": "failure", "odd": "evaporated", "deleted": "success"}.get(job.fate, job.fate))

    def _end(self, job, conclusion):
        job.conclusion = conclusion
        self.live.remove(job)
        if job.machine and job.fate != "killed":
            assert self.reservations.pop(job.machine) == (job.file,)
