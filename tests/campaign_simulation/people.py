"""The operator, and the workers that run steps."""

from functools import partial

from hfr_celery.core.blocking import pauses
from hfr_celery.core.lifecycle import operations, stages
from hfr_celery.core.model.attempts import Stage
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.verdicts import Verdict

_OPERATOR_LEAVES = 60


class Operator:
    def __init__(self, memory, update):
        self.memory, self.world, self._update = memory, memory.world, update
        self.restarted = set()

    def act(self):
        world, rng, holds = self.world, self.world.rng, self.memory.holds.placed
        number = rng.randrange(len(self.memory.runs))
        if world.now > _OPERATOR_LEAVES:
            self._let_it_end(number)
        elif world.meets("holds", 0.05):
            name = rng.choice(list(world.lab.on_machine))
            if not holds.pop(name, None):
                holds[name] = Hold("test", world.now)
        elif world.meets("operator", 0.03):
            self.memory.update_blocks(
                partial(rng.choice([pauses.pause, pauses.resume]), nodes=rng.choice([(), ("a",)]))
            )
        elif world.meets("operator", 0.15):
            self.restarted.add(number)
            choices = [
                partial(operations.cancel, rerun=rng.random() < 0.5),
                operations.stop_cleanup,
                operations.retry,
                partial(operations.set_prio, prio=1),
                partial(operations.set_paused, paused=not self.memory.runs[number].paused),
            ]
            self._update(number, rng.choice(choices))

    def _let_it_end(self, number):
        memory, world = self.memory, self.world
        memory.holds.placed = {name: hold for name, hold in memory.holds.placed.items() if hold.is_automatic}
        if memory.runs[number].paused:
            self._update(number, partial(operations.set_paused, paused=False))
        memory.blocks = {s: b for s, b in memory.blocks.items() if b.kind not in (b.kind.PAUSE, b.kind.LOST_RUNS)}
        if "very late titles" in world.troubles:  # a dead job that HFR never got to know is left for a person
            unknown = {job.file for job in world.jobs.values() if job.conclusion and job.id not in memory.ended_jobs}
            world.reservations = {name: files for name, files in world.reservations.items() if files[0] not in unknown}


class StepWorkers:
    def __init__(self, memory, update):
        self.memory, self.world, self._update = memory, memory.world, update
        self._working, self._count = {}, 0

    def work(self, number):
        if stages.due(self.memory.runs[number]):
            self._count += 1
            worker = f"worker {self._count}"
            if self._update(number, lambda run, conditions: stages.take(run, worker, conditions.now)):
                self._working[worker] = number
        for worker in [worker for worker, its_run in self._working.items() if its_run == number]:
            self._go_on(number, worker)

    def _go_on(self, number, worker):
        world = self.world
        if world.meets("dying workers", 0.1):
            del self._working[worker]
        elif stages.cancels_for(self.memory.runs[number], worker) or world.rng.random() < 0.4:
            aborted = world.meets("aborts", 0.2)
            result = partial(Stage, world.now, worker, verdict=Verdict.ERROR if aborted else Verdict.PASS)
            self._update(number, lambda run, given: stages.ended(run, result(), aborted, given.policy, given.now))
            del self._working[worker]
        else:
            self._update(number, lambda run, conditions: stages.renew(run, worker, conditions.now))
