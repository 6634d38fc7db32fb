"""HFR's Celery tasks and queues, and the roles that serve them."""

from enum import StrEnum
from typing import NamedTuple


class Queue(StrEnum):
    TICK = "hfr.tick"
    CONTROL = "hfr.control"
    EXPORT = "hfr.export"
    STEPS = "hfr.steps"
    REQUESTS = "celery"  # Celery's default, so that `celery call` needs no routing


class Task(StrEnum):
    """The tasks that HFR sends to itself. Each is only a hint: if one is lost, the next tick makes up for it."""

    TICK = "hfr.tick"
    SCHEDULE = "hfr.schedule"
    TRANSITION = "hfr.transition"
    ADVANCE = "hfr.advance"
    FOLLOW = "hfr.follow"
    LOOK_OUT = "hfr.look_out"
    ASSESS = "hfr.assess"
    SURVEY = "hfr.survey"
    SEARCH = "hfr.search"
    PROBE = "hfr.probe"
    CLEAR_LEFTOVERS = "hfr.clear_leftovers"
    EXPORT = "hfr.export"
    MONITOR = "hfr.monitor"
    FINISH = "hfr.finish"
    RESUME_APPLY = "hfr.resume_apply"
    RUN_STEPS = "hfr.run_steps"
    COLLECT = "hfr.collect"
    CHECK_HEALTH = "hfr.check_health"
    SWEEP = "hfr.sweep"
    RESEND_REQUESTS = "hfr.resend_requests"

    @property
    def queue(self) -> Queue:
        return _QUEUES.get(self, Queue.CONTROL)


_QUEUES = {
    Task.TICK: Queue.TICK,
    Task.EXPORT: Queue.EXPORT,
    Task.MONITOR: Queue.EXPORT,
    Task.FINISH: Queue.EXPORT,
    Task.RESUME_APPLY: Queue.EXPORT,
    Task.COLLECT: Queue.EXPORT,
    Task.RUN_STEPS: Queue.STEPS,
    Task.CHECK_HEALTH: Queue.STEPS,
    Task.SWEEP: Queue.STEPS,
}


class Role(StrEnum):
    CONTROL = "control"
    EXPORT = "export"
    STEPS = "steps"
    BEAT = "beat"
    BOARD = "board"
    FLOWER = "flower"


# Threads are made as needed. Whatever can wait long has a limit of its own, and those add up to less than this,
# so a worker that serves every queue always has threads left for ticks and hand-overs.
POOL, THREADS = "threads", 128
STAGES_AT_ONCE = 64
# With this variable, a worker sends task events only once a Flower asks for them. They take time from hand-overs.
EVENTS_ON_REQUEST = "HFR_EVENTS_ON_REQUEST"


class CallPool(NamedTuple):
    """Requests to GitHub that share a few threads. Reads have their own, so that they never delay a dispatch."""

    name: str
    threads: int


WRITES, READS = CallPool("writes", 24), CallPool("reads", 6)
COLLECTIONS = CallPool("collections", 8)  # of tests; on the export worker, far from any hand-over

WORKER_QUEUES = {
    Role.CONTROL: (Queue.TICK, Queue.CONTROL),
    Role.EXPORT: (Queue.EXPORT, Queue.REQUESTS),  # all that grows with a plan's size
    Role.STEPS: (Queue.STEPS,),
}
PULSING = (*WORKER_QUEUES, Role.BEAT)  # these record each time that they do their part of a tick
