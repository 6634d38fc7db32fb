"""Runs one stage's steps on this worker, under a lease."""

import secrets
import shutil
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

from hfr_celery.config.steps import Step
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import stages
from hfr_celery.core.lifecycle.lost_reservations import how_lost, watched_from
from hfr_celery.core.model.attempts import STOPPING_ALL, Attempt, Stage
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.templating.expansion import expand
from hfr_celery.errors import HfrError
from hfr_celery.queues import STAGES_AT_ONCE, Role
from hfr_celery.service.campaigns import finishing
from hfr_celery.service.changes import update
from hfr_celery.service.collecting.inbox import Inbox
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import calls
from hfr_celery.service.queries.step_logs import log_path
from hfr_celery.service.stages.jobs import make_job
from hfr_celery.service.stages.leasing import LeaseHolder
from hfr_celery.service.stages.log import StageLog
from hfr_celery.service.stages.testbed import testbed_file_of
from hfr_celery.service.stages.variables import load_program, placed_variables, scope_of, stored_values, temp_root
from hfr_celery.steps.engine import execute
from hfr_celery.steps.masked_files import FileMasker


def run_due_stage(context: ServiceContext, number: int) -> None:
    """If this worker runs all the stages that it may, the stage stays due for a later tick."""
    with context.entering("stages", STAGES_AT_ONCE) as entered:
        if not entered or context.stopping.is_set():
            return
        worker, asked_at = secrets.token_hex(8), time.monotonic()

        def take(run: Run, conditions: Conditions) -> _StageRun | None:
            if not (taken := stages.take(run, worker, conditions.now)):
                return None
            return _StageRun(context, worker, LeaseHolder(context, conditions.policy, asked_at), run, *taken)

        if stage_run := update(context, number, take):
            stage_run.run()
            if run := context.store.runs.get(number):
                calls.offer(context, [run], context.store.control.conditions())
            finishing.finish_soon(context)


def sweep(context: ServiceContext) -> None:
    """Remove the temporary folders that a dead worker left, or whose attempt ended between two stages."""
    store = context.store
    folders = list(temp_root(context).glob("*"))
    runs = store.runs.each(store.runs.active()) if folders else ()
    in_use = {a.hfr_id for run in runs for a in run.attempts if a.ended_at is None or a.open_stages}
    for folder in folders:
        if folder.name not in in_use:
            shutil.rmtree(folder, ignore_errors=True)
    store.notices.pulse(Role.STEPS, store.control.now())


class _StageRun:
    def __init__(
        self, context: ServiceContext, worker: str, holder: LeaseHolder, run: Run, attempt: Attempt, name: StageName
    ) -> None:
        self._context, self._worker, self._run, self._attempt, self._name = context, worker, run, attempt, name
        self._temp = temp_root(context) / attempt.hfr_id
        path = log_path(context.environment, attempt.hfr_id, name)
        self._log = StageLog(path, partial(context.store.runs.step_logs.save, attempt.hfr_id, name))
        self._inbox = Inbox(context.environment, attempt.hfr_id)
        self._holder = holder
        self._began_at: float | None = None  # since when an experiment's reservation must stand unbroken
        self._deadline: float | None = None  # the end of an experiment's ReservationTime

    def run(self) -> None:
        stage = self._attempt.stages[self._name]
        result = Stage(stage.due_at, self._worker, log_file=str(self._log.path))
        with self._holder.holding(self._renew, self._look):
            self._holder.until_done(self._look)  # a run that is already to stop must start no step
            with closing(self._log):
                aborted = self._execute(result)
            has_lapsed = self._holder.lease.has_lapsed  # then the folder may be another worker's by now
            is_last = self._name is not StageName.BEFORE or aborted or StageName.AFTER not in self._run.spec.stages
            if is_last and not has_lapsed:
                shutil.rmtree(self._temp, ignore_errors=True)
            self._holder.until_done(lambda: self._report(result, aborted, has_lapsed))

    def _execute(self, result: Stage) -> bool:
        """Fills in `result`, and returns whether the steps aborted."""
        context = self._context
        try:
            program = load_program(context, self._run)
            scope = scope_of(context, self._run, self._attempt, program)
            self._temp.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._deadline = program.time_limit and time.monotonic() + program.time_limit
            is_before = self._name is StageName.BEFORE
            placed = {} if is_before else placed_variables(context, self._run, self._attempt)
            file = testbed_file_of(context, self._attempt.testbed, self._attempt.machine)
            self._inbox.begin()
            scope = replace(scope, variables={**scope.variables, **placed})
            job = make_job(context, self._attempt.hfr_id, scope, self._temp, file, self._holder, self._log)
            if self._run.spec.results and not is_before:
                job = replace(job, keep_tests=self._inbox.add)
            outcome = execute([Step.model_validate(step) for step in program.steps[self._name]], job)
            result.verdict, result.steps = outcome.verdict, outcome.steps[-100:]
            result.files = list(map(str, outcome.files))
            if is_before:
                result.published = stored_values(context, outcome.published, outcome.secrets)
            elif (results := self._run.spec.results) and results.file:
                at_end = replace(scope, variables=job.variables, published=outcome.published)
                self._inbox.add_matching(expand(results.file, at_end), self._temp)
            for tests in self._inbox.files():  # whoever reads them does not know the secrets that steps have fetched
                FileMasker(outcome.secrets, tests.parent).copy(tests, tests)
        except (HfrError, OSError) as error:
            self._log.add(f"ERROR the steps cannot run: {error}")
            result.verdict = context.settings.verdict_on_error
            return True
        return outcome.aborted

    def _report(self, result: Stage, aborted: bool, has_lapsed: bool) -> None:
        def end(run: Run, conditions: Conditions) -> None:
            if self._holder.is_shutting_down:
                stages.hand_back(run, self._worker, conditions.policy, conditions.now)
            elif has_lapsed:  # only steps whose worker never reports may have killed it, and so use up a re-run
                why = "its worker was cut off from Redis"
                stages.hand_back(run, self._worker, conditions.policy, conditions.now, why)
            else:
                stages.ended(run, result, aborted, conditions.policy, conditions.now)

        if not (has_lapsed and self._name is StageName.AFTER):  # the log of those steps is now their next worker's
            self._log.share()
        self._check_reservation()
        update(self._context, self._run.number, end)

    def _renew(self) -> Policy | None:
        return update(
            self._context,
            self._run.number,
            lambda run, conditions: conditions.policy if stages.renew(run, self._worker, conditions.now) else None,
        )

    def _look(self) -> None:
        if self._deadline and time.monotonic() >= self._deadline and not self._holder.cancel.is_set():
            update(self._context, self._run.number, lambda run, _: stages.time_is_up(run, self._worker))
        self._check_reservation()
        run = self._context.store.runs.get(self._run.number)
        self._holder.stop_steps(stages.cancels_for(run, self._worker) if run else STOPPING_ALL)
        if not self._holder.lease.has_lapsed:
            self._log.share()

    def _check_reservation(self) -> None:
        store, attempt = self._context.store, self._attempt
        if self._name is not StageName.EXPERIMENT or not attempt.machine:
            return
        now, machine = store.control.now(), store.lab.machines([attempt.machine])[attempt.machine]
        own_file = store.lab.own_files().run(attempt.hfr_id)
        self._began_at = self._began_at or watched_from(machine, attempt.stages[self._name].due_at)
        if how := how_lost(machine, own_file, self._began_at, now):
            update(self._context, self._run.number, lambda run, _: stages.lose_machine(run, self._worker, how, now))
