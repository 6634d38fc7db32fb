"""Drives the core as the service does, with any piece of work liable to be dropped."""

import itertools
from collections import Counter

from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions
from hfr_celery.core.blocking.failures import Failure, FailureKind
from hfr_celery.core.lifecycle import actions, dispatching, following, operations, stages
from hfr_celery.core.lifecycle.actions import Call
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.machines import OwnFiles, Sighting, in_sight, unreachable
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run, Spec, Stage, StageName, State, WorkflowRun
from hfr_celery.core.placement import leftovers, scheduling
from hfr_celery.core.placement.capacity import Candidate
from hfr_celery.core.placement.leftovers import EndedJob
from hfr_celery.core.placement.orders import Removal, Reserve, StandingOrders, due_command
from tests.campaign_simulation.world import SLOT_NODE

OWN_FILES = OwnFiles("0")


def random_runs(rng, lab):
    def spec(node):
        if rng.random() < 0.15:
            return Spec(node, "experiment", stages=(StageName.EXPERIMENT,))
        steps = rng.choice([(), (), (), (StageName.BEFORE,), (StageName.BEFORE, StageName.AFTER)])
        return Spec(node, "run", "workflow", "master", stages=steps)

    nodes = [*lab.nodes, *lab.nodes, SLOT_NODE]
    return [Run(number, spec(rng.choice(nodes)), rng.randint(1, 3)) for number in range(rng.randint(1, 12))]


class Manager:
    def __init__(self, world):
        self.world, self.rng, self.lab = world, world.rng, world.lab
        self.policy = Policy(2, 5, 25, self.rng.random() < 0.7, self.rng.randint(0, 2), 2, slots={SLOT_NODE: 2})
        self.runs = random_runs(self.rng, self.lab)
        self.machines, self.sightings, self.ended_jobs, self.blocks, self.holds, self.workers = {}, {}, {}, {}, {}, {}
        self.posts, self.run_of, self.restarted = Counter(), {}, set()
        self.ticked_at = self.recovered_at = 0
        self._ids = map(str, itertools.count(1))

    @property
    def conditions(self):
        return Conditions(self.world.now, self.policy, self.blocks, self.ticked_at, self.recovered_at)

    @property
    def is_done(self):
        left = [name for name, job in self._leftovers() if job.dead_since is not None]
        left += [files for files in self.world.reservations.values() if OWN_FILES.hfr_id_in(files[0])]
        return not left and all(run.state is State.FINISHED and not run.is_active for run in self.runs)

    def work(self):
        """Yields after each piece."""
        self._watch()
        self.blocks.pop(BlockKind.LOST_RUNS, None)
        pieces = [self._schedule, self._run_commands, self._search, self._operate, self._clear_leftovers]
        pieces += [self._tick] * (self.world.now % self.policy.tick_interval == 0)
        pieces += [lambda run=run: self._advance(run) for run in self.runs if run.is_active]
        for piece in self.rng.sample(pieces, len(pieces)):
            if not self.world.meets("lost tasks", 0.2):
                piece()
                yield

    def _watch(self):
        now = self.world.now
        for name in self.lab.on_machine:
            before = self.machines.get(name)
            if self.world.hidden_until.get(name, 0) > now:
                self.machines[name] = unreachable(before, "down", now)
                continue
            self.machines[name] = in_sight(before, self.world.reservations.get(name), now)
            if (reservation := self.machines[name].reservation) and reservation.github_id:
                self.sightings[reservation.github_id] = Sighting(name)

    def _tick(self):
        self.ticked_at = self.world.now
        if self.world.is_up and self.blocks.pop(BlockKind.OUTAGE, None):
            self.recovered_at = self.world.now
        for run in filter(actions.has_timers, self.runs):
            actions.check_timers(
                run, self.conditions, lambda node: [self.machines[name] for name in self.lab.machines_of(node)]
            )

    def _schedule(self):
        conditions = self.conditions
        for nodes in sorted({self.lab.pool_of(run.spec.node) for run in self.runs}):
            runs = [run for run in self.runs if run.spec.node in nodes]
            queued = [
                Candidate(run.rank, run.number, run.spec.node, run.spec.is_experiment)
                for run in runs
                if run.state is State.QUEUED
                and not run.paused
                and not conditions.start_block(run.spec.node, run.spec.workflow_ref)
            ]
            starting = (queued, self.runs.__getitem__, self._ids.__next__, conditions.now)
            if nodes == (SLOT_NODE,):
                scheduling.fill_slots(2 - sum(bool(run.current) for run in runs), *starting)
                continue
            locks = {run.current.claim: run.current.hfr_id for run in runs if run.current and run.current.claim}
            started = [run for run in runs if run.state is State.STARTED]
            pool = scheduling.Pool(
                self.lab, nodes, self.machines, set(self.holds), locks, started, self.sightings, OWN_FILES
            )
            scheduling.start_runs(scheduling.settle_claims(pool, conditions.now), self.lab, *starting)

    def _github_answers(self):
        if not self.world.is_up:
            self.blocks[BlockKind.OUTAGE] = Block(BlockKind.OUTAGE, "down", self.world.now)
        return self.world.is_up

    def _advance(self, run):
        self._run_steps(run)
        if action := actions.next_action(run, self.conditions):
            {Call.DISPATCH: self._dispatch, Call.READ: self._read, Call.CANCEL: self._cancel}[action.call](
                run, action.attempt
            )

    def _dispatch(self, run, attempt):
        world = self.world
        dispatching.mark_sent(attempt, "id", world.now)
        if world.meets("crashes", 0.1):
            return
        self.posts[attempt.hfr_id] += 1
        self.run_of[attempt.hfr_id] = run.number
        if not self._github_answers() or world.meets("lost requests", 0.15):
            dispatching.failed(run, attempt, self.conditions, Failure(FailureKind.UNANSWERED, "502"), False)
        elif world.meets("refusals", 0.1):
            kind = self.rng.choice([FailureKind.NOT_SENT, FailureKind.INPUTS_REFUSED])
            dispatching.failed(run, attempt, self.conditions, Failure(kind, "4xx"), False)
        else:
            job = world.add_job(run.spec.node, attempt.hfr_id)
            if not (world.meets("crashes", 0.1) or world.meets("lost replies", 0.2)):
                dispatching.accepted(
                    run, attempt, None if "old server" in world.troubles else WorkflowRun(job.id), self.conditions
                )

    def _shown(self, job):
        return job.visible_at <= self.world.now and not job.deleted

    def _search(self):
        now = self.world.now
        sought = [(run, a) for run in self.runs for a in run.all_attempts() if dispatching.is_search_due(run, a, now)]
        if sought and not self.conditions.github_block and self._github_answers():
            listed = {job.hfr_id: job for job in self.world.jobs.values() if self._shown(job)}
            for run, attempt in sought:
                if job := listed.get(attempt.hfr_id):
                    dispatching.found(run, attempt, self.conditions, job.report())
                else:
                    dispatching.not_found(run, attempt, self.conditions)

    def _read(self, run, attempt):
        job = self.world.jobs[attempt.github.id]
        if not self._github_answers():
            return
        if job.id in self.sightings:
            following.record_sighting(run, attempt, self.sightings[job.id], self.lab, self.world.now)
        if job.deleted or job.visible_at > self.world.now >= job.visible_at - 2:
            following.denied(run, attempt, self.conditions)
        else:
            following.reported(run, attempt, job.report(), "", self.conditions)
        if attempt.is_dead:
            self.ended_jobs[job.id] = EndedJob(self.world.now, attempt.github.run_attempt)

    def _cancel(self, run, attempt):
        job = self.world.jobs[attempt.github.id]
        if self._github_answers():
            self.world.cancel(job, attempt.stop.forcing)
            following.cancel_answered(run, attempt, attempt.stop.forcing, job.fate != "immortal", self.world.now)

    def _run_steps(self, run):
        now = self.world.now
        if stages.take(run, worker := f"worker {next(self._ids)}", now):
            self.workers[worker] = run
        for worker in [worker for worker, its_run in self.workers.items() if its_run is run]:
            if self.world.meets("dying workers", 0.1):
                del self.workers[worker]
            elif stages.cancels_for(run, worker) or self.rng.random() < 0.4:
                stages.ended(run, Stage(now, worker), self.world.meets("aborts", 0.2), self.policy, now)
                del self.workers[worker]
            else:
                stages.renew(run, worker, now)

    def _leftovers(self):
        jobs = {name: leftovers.sole_job_on(machine) for name, machine in self.machines.items()}
        return [(name, self.ended_jobs[job]) for name, job in jobs.items() if job in self.ended_jobs]

    def _clear_leftovers(self):
        now = self.world.now
        for name, ended in self._leftovers():
            machine = self.machines[name]
            if (leftovers.needs_reread(machine, ended, 5, now)) and self._github_answers():
                job = self.world.jobs[machine.reservation.github_id]
                self.ended_jobs[job.id] = leftovers.reread(ended, None if job.deleted else job.report(), now)
                if self.ended_jobs[job.id] == ended and ended.dead_since is not None:
                    self._run_commands({name: Removal(machine.reservation, now + 1)})

    def _run_commands(self, removals=None):
        attempts = (run.current for run in self.runs if run.current and run.spec.is_experiment)
        orders = StandingOrders(self.holds, {a.claim: a.hfr_id for a in attempts if a.claim}, removals or {})
        reservations = self.world.reservations
        for name, machine in self.machines.items():
            due = due_command(name, machine, orders, OWN_FILES, self.world.now)
            if isinstance(due, Reserve):
                reservations.setdefault(name, (due.file,))
            elif due and reservations.get(name) == due.files:
                del reservations[name]
        self._watch()

    def _operate(self):
        world, run = self.world, self.rng.choice(self.runs)
        if world.now > 60:  # the operator lets the campaign end
            self.holds.clear()
            operations.set_paused(run, self.conditions, paused=False)
            self._release_unknown_dead()
        elif world.meets("holds", 0.05):
            name = self.rng.choice(list(self.lab.on_machine))
            if not self.holds.pop(name, None):
                self.holds[name] = Hold("test", world.now)
        elif world.meets("operator", 0.15):
            self.restarted.add(run.number)
            self.rng.choice(
                [
                    lambda: operations.cancel(run, self.conditions, rerun=self.rng.random() < 0.5),
                    lambda: operations.retry(run, self.conditions),
                    lambda: operations.set_prio(run, self.conditions, prio=1),
                    lambda: operations.set_paused(run, self.conditions, paused=not run.paused),
                ]
            )()

    def _release_unknown_dead(self):
        """A dead job that HFR never got to know is left for a person."""
        if "very late titles" not in self.world.troubles:
            return
        unknown = {job.file for job in self.world.jobs.values() if job.conclusion and job.id not in self.ended_jobs}
        for machine in [machine for machine, (file,) in self.world.reservations.items() if file in unknown]:
            del self.world.reservations[machine]
