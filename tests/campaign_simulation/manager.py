"""Joins the core to the simulated world as the service joins it to Redis, GitHub and the lab.

Any piece of work is liable to be dropped, or to meet another between its load and its commit.
"""

import itertools
from functools import partial

from hfr_celery.core.blocking import failures, streaks
from hfr_celery.core.lifecycle import actions, assessment
from hfr_celery.core.model.machines import in_sight, unreachable
from hfr_celery.core.model.runs import State
from hfr_celery.core.model.stays import changed_stays, merged
from hfr_celery.core.placement import holding, leftovers, scheduling
from hfr_celery.core.placement.orders import Removal, Reserve, StandingOrders, due_command
from hfr_celery.core.placement.picking import Picker, visits_of
from tests.campaign_simulation.memory import Memory, Situation
from tests.campaign_simulation.people import Operator, StepWorkers
from tests.campaign_simulation.requests import Requests
from tests.campaign_simulation.world import OWN_FILES


def _given_to(run, hfr_id):
    return run.attempt(hfr_id).machine if run.spec.testbed_input else None


class Manager:
    def __init__(self, world, policy, runs, make_job=None):
        self.world, self.rng, self.lab, self.policy = world, world.rng, world.lab, policy
        self.memory = Memory(world, policy, runs)
        make_job = make_job or (lambda run, hfr_id: world.add_job(run.spec.node, hfr_id, given=_given_to(run, hfr_id)))
        self.requests = Requests(self.memory, self._update, make_job)
        self.operator, self._workers = Operator(self.memory, self._update), StepWorkers(self.memory, self._update)
        self._ids = map(str, itertools.count(1))
        self._pools, self.removed = {}, []
        self.campaigns = self.memory.campaigns
        self.campaigns.on_added = self._add
        for run in runs:
            self._add(run)

    def _add(self, run):
        self._pools.setdefault(self.lab.pool_of(run.spec.node), []).append(run.number)

    @property
    def runs(self):
        return self.memory.runs

    @property
    def is_done(self):
        if (
            self.memory.active
            or self.campaigns.is_applying
            or any(run.state is not State.FINISHED for run in self.runs)
        ):
            return False
        left = [name for name, job in self._leftovers() if job.dead_since is not None]
        return not left and not any(OWN_FILES.hfr_id_in(files[0]) for files in self.world.reservations.values())

    def work(self):
        """Yields after each piece."""
        self._watch()
        pieces = [self._schedule, self._assess, self._carry_out_orders, self._clear_leftovers]
        pieces += [self.requests.search, self.operator.act, self.campaigns.act]
        pieces += [self._tick] * (self.world.now % self.policy.tick_interval == 0)
        pieces += [partial(self._advance, number) for number in sorted(self.memory.active)]
        for piece in self.rng.sample(pieces, len(pieces)):
            if not self.world.meets("lost tasks", 0.2):
                piece()
                yield

    def _update(self, number, rule):
        is_overtaken = self.world.meets("commit conflicts", 0.1)
        return self.memory.update(
            number, rule, is_overtaken and self.rng.choice([self._schedule, self._assess, self._tick])
        )

    def _watch(self):
        memory, now = self.memory, self.world.now
        for name in self.lab.on_machine:
            before = memory.machines.get(name)
            if self.world.has(name):
                after = unreachable(before, "down", now)
            else:
                after = in_sight(before, self.world.reservations.get(name), now, self.policy.gaps)
            memory.machines[name] = after
            for github_id, stay in changed_stays(name, before, after, now):
                memory.stays[github_id] = merged(memory.stays.get(github_id, ()), stay)
        holding.advance(memory.holds, self.lab, memory.machines, self._locks(), OWN_FILES.hold, self.policy, now)

    def _locks(self):
        return {
            run.current.claim: run.current.hfr_id
            for run in self.memory.active_runs()
            if run.current and run.current.claim
        }

    def _tick(self):
        memory = self.memory
        memory.ticked_at = self.world.now
        memory.update_blocks(failures.forget_old_rate_limit)
        if failures.is_probe_due(memory.conditions()):
            self.requests.probe()
        check = partial(
            actions.check_timers, machines_of=lambda node: map(memory.machines.get, self.lab.machines_of(node))
        )
        for run in filter(actions.has_timers, memory.active_runs()):
            memory.update(run.number, check)

    def _schedule(self):
        for nodes, numbers in self._pools.items():
            self._schedule_pool(nodes, numbers)

    def _schedule_pool(self, nodes, numbers):
        memory, conditions = self.memory, self.memory.conditions()
        loaded = [run for run in memory.active_runs() if run.current and run.spec.node in nodes]

        def candidates():
            runs = (
                run for run in map(self.runs.__getitem__, numbers) if run.can_start and not conditions.run_block(run)
            )
            return self.campaigns.candidates(runs)

        def fetch(number):
            loaded.append(self.runs[number])
            self.campaigns.note_start(loaded[-1])
            return loaded[-1]

        starting = (fetch, lambda run: next(self._ids), conditions.now)
        if (slots := conditions.slots_of(nodes[0])) is not None:
            scheduling.fill_slots(slots - len(loaded), candidates(), *starting)
        else:
            locks = {run.current.claim: run.current.hfr_id for run in loaded if run.current.claim}
            held = holding.kept_machines(memory.holds, self.lab, locks, conditions.now)
            pool = scheduling.Pool(
                *(self.lab, nodes, memory.machines, held, locks, list(loaded), memory.stays, memory.experience),
                *(OWN_FILES, holding.lent_machines(memory.holds), streaks.given_back(memory.streaks)),
            )
            capacity = scheduling.settle_claims(pool, conditions)
            if any(any(capacity.unclaimed(node)) for node in nodes):
                found = candidates()
                placed = [self.runs[candidate.number] for candidate in found if candidate.is_placed]
                visits = (visit for number in numbers if placed for visit in visits_of(self.runs[number]))
                picker = Picker(self.lab, pool.is_usable, placed, visits)
                scheduling.start_runs(capacity, self.lab, found, *starting, picker)
            scheduling.await_last_runs(pool, capacity, conditions.now)
        memory.commit(loaded, conditions)

    def _assess(self):
        situation = Situation(self.memory)
        assessment.assess(
            situation, [situation.run(run.number) for run in self.memory.active_runs() if run.needs_assessment]
        )
        self.memory.commit(situation.loaded, situation.conditions)

    def _advance(self, number):
        self._workers.work(number)
        self.requests.advance(number)

    def _leftovers(self):
        jobs = {name: leftovers.sole_job_on(machine) for name, machine in self.memory.machines.items()}
        return [(name, self.memory.ended_jobs[job]) for name, job in jobs.items() if job in self.memory.ended_jobs]

    def _clear_leftovers(self):
        memory, now = self.memory, self.world.now
        for name, ended in self._leftovers():
            machine = memory.machines[name]
            is_due = leftovers.needs_reread(machine, ended, self.policy.settle_time, now)
            if is_due and not memory.conditions().github_block and self.requests.answers():
                job = self.world.jobs[machine.reservation.github_id]
                memory.ended_jobs[job.id] = leftovers.reread(ended, None if job.deleted else job.report(), now)
                if memory.ended_jobs[job.id] == ended and ended.dead_since is not None:
                    self._carry_out_orders({name: Removal(machine.reservation, now + 1)})

    def _carry_out_orders(self, removals=None):
        wanted = {run.current.claim: run.current.hfr_id for run in self.memory.active_runs() if run.wants_reservation}
        releasable = frozenset(run.current.claim for run in self.memory.active_runs() if run.may_release)
        orders = StandingOrders(self.memory.holds.placed, wanted, removals or {}, releasable=releasable)
        reservations = self.world.reservations
        for name, machine in self.memory.machines.items():
            due = due_command(name, machine, orders, OWN_FILES, self.world.now)
            if isinstance(due, Reserve):
                reservations.setdefault(name, (due.file,))
            elif due and reservations.get(name) == due.files:
                del reservations[name]
                self.removed.append((name, due.files[0]))
        self._watch()
