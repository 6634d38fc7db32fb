"""What a job waits for on GitHub's side, after any approval: its concurrency group, then a runner."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Protocol

from hfr_celery.simulator.workflow import Workflow

_MAX_PENDING = 100  # in a group that queues its runs


class WaitingJob(Protocol):
    """What the gates need of a job."""

    workflow: Workflow
    inputs: Mapping[str, str]

    def enter_queue(self) -> None: ...
    def start_on_runner(self) -> None: ...
    def displace(self, group: str, /) -> None: ...


class Gates:
    def __init__(self) -> None:
        self.runners = math.inf
        self._groups: defaultdict[str, list[WaitingJob]] = defaultdict(list)  # the first of each is under way
        self._queued: list[WaitingJob] = []
        self._on_runners: set[WaitingJob] = set()

    def join_group(self, job: WaitingJob) -> None:
        if not (concurrency := job.workflow.concurrency):
            job.enter_queue()
            return
        name = job.workflow.group(job.inputs)
        earlier = self._groups[name].copy()
        self._groups[name].append(job)
        if not earlier:
            job.enter_queue()
        elif concurrency.queue_all:
            if len(earlier) > _MAX_PENDING:
                job.displace(name)
        else:
            for other in reversed(earlier if concurrency.cancel_in_progress else earlier[1:]):
                other.displace(name)

    def ask_for_runner(self, job: WaitingJob) -> None:
        self._queued.append(job)
        self.give_out_runners()

    def give_out_runners(self) -> None:
        while self._queued and len(self._on_runners) < self.runners:
            job = self._queued.pop(0)
            self._on_runners.add(job)
            job.start_on_runner()

    def stop_waiting(self, job: WaitingJob) -> None:
        if job in self._queued:
            self._queued.remove(job)

    def leave(self, job: WaitingJob) -> None:
        self.stop_waiting(job)
        self._on_runners.discard(job)
        for members in self._groups.values():
            if job in members:
                was_under_way = members[0] is job
                members.remove(job)
                if was_under_way and members:
                    members[0].enter_queue()
        self.give_out_runners()
