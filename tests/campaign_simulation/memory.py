"""The store, in memory: it keeps what Redis would, and has transactions that can conflict."""

from collections import defaultdict, deque

from msgspec.json import decode, encode

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.forecast.durations import REMEMBERED, job_of, lessons_of
from hfr_celery.core.forecast.usual_time import Experience
from hfr_celery.core.lifecycle.timing import tested_at_most
from hfr_celery.core.model.holds import Holds
from hfr_celery.core.model.runs import Run
from hfr_celery.core.placement.leftovers import ended_job
from tests.campaign_simulation.campaigns import Campaigns


class Memory:
    def __init__(self, world, policy, runs):
        self.world, self.policy, self.runs = world, policy, runs
        self.blocks, self.streaks, self.machines, self.stays, self.ended_jobs = {}, {}, {}, {}, {}
        self.holds = Holds({}, [])
        self.ticked_at = self.recovered_at = 0
        self.active = set()
        self.campaigns = Campaigns(self)
        self.learned = defaultdict(lambda: deque(maxlen=REMEMBERED))
        self._lessons = defaultdict(list)

    def conditions(self):
        world = self.world
        return Conditions(world.now, self.policy, dict(self.blocks), self.ticked_at, self.recovered_at, world.lab)

    def active_runs(self):
        return [self.runs[number] for number in sorted(self.active)]

    def experience(self, spec):
        return Experience(self.learned[job_of(spec)], self.learned[spec.node])

    def commit(self, runs, conditions):
        for scope in conditions.changed_scopes:
            self.blocks.pop(scope, None)
            self.blocks.update({scope: conditions.blocks[scope]} if scope in conditions.blocks else {})
        self.recovered_at = max(self.recovered_at, conditions.recovered_at)
        for run in runs:
            self.runs[run.number] = run
            (self.active.add if run.is_active else self.active.discard)(run.number)
            self._learn(run)
            for attempt in run.all_attempts():
                if job := ended_job(run, attempt):
                    self.ended_jobs.setdefault(attempt.github.id, job)

    def update(self, number, rule, meanwhile=None):
        """`meanwhile` is work that another worker does between this one's load and its commit."""
        if meanwhile:
            loaded, conditions = encode(self.runs[number]), self.conditions()
            result = rule(run := decode(loaded, type=Run), conditions)
            meanwhile()
            if encode(self.runs[number]) == loaded:
                self.commit([run], conditions)
                return result
        result = rule(run := self.runs[number], conditions := self.conditions())
        self.commit([run], conditions)
        return result

    def update_blocks(self, rule):
        result = rule(conditions := self.conditions())
        self.commit([], conditions)
        return result

    def _learn(self, run):
        before, self._lessons[run.number] = self._lessons[run.number], lessons_of(run)
        for result in before + self._lessons[run.number]:
            for results in (self.learned[result.job], self.learned[run.spec.node]):
                if result not in before:
                    results.appendleft(result)
                elif result not in self._lessons[run.number] and result in results:
                    results.remove(result)


class Situation:
    def __init__(self, memory):
        self._memory, self.conditions, self.streaks = memory, memory.conditions(), memory.streaks
        self.loaded, self.experience = [], memory.experience

    def run(self, number):
        self.loaded.append(self._memory.runs[number])
        return self.loaded[-1]

    def doubtful(self, node, shorter_than):
        runs = [run for run in self._memory.runs if run.spec.node == node and run.is_doubtful]
        return [self.run(run.number) for run in runs if tested_at_most(run.attempts[-1]) < shorter_than]

    def under_way(self):
        return [run for run in self._memory.active_runs() if run.current]

    def waiting(self):
        block = self.conditions.start_block
        queued = (run for run in self._memory.runs if run.can_start and not block(run.spec.node, run.spec.workflow_ref))
        return sorted(self._memory.campaigns.not_held_back(queued), key=lambda run: run.rank)

    def machines(self, node):
        return {name: self._memory.machines[name] for name in self.conditions.lab.machines_of(node)}

    def hold_on(self, machine):
        return self._memory.holds.placed.get(machine)

    def set_hold(self, machine, hold):
        self._memory.holds.placed.pop(machine, None)
        self._memory.holds.placed.update({machine: hold} if hold else {})
