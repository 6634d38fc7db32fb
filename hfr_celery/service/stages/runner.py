"""Runs one stage's steps on this worker, under a lease."""

import logging
import secrets
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from redis import RedisError

from hfr_celery.config.steps import Step
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import stages
from hfr_celery.core.model.runs import Attempt, Run, Stage, StageName
from hfr_celery.core.templating.expansion import expand
from hfr_celery.core.templating.secrecy import secret_values
from hfr_celery.errors import HfrError
from hfr_celery.queues import STAGES_AT_ONCE, Role
from hfr_celery.service.changes import update
from hfr_celery.service.collecting.inbox import Inbox
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import management
from hfr_celery.service.github import calls
from hfr_celery.service.queries.step_logs import log_path, results_folder
from hfr_celery.service.stages.log import StageLog
from hfr_celery.service.stages.testbed import testbed_file_of
from hfr_celery.service.stages.variables import load_program, placed_variables, scope_of, stored_values, temp_root
from hfr_celery.steps.engine import Job, execute

log = logging.getLogger(__name__)

_LOOK_INTERVAL = 0.25


def run_due_stage(context: ServiceContext, number: int) -> None:
    """With no room here, the stage stays due, and every tick offers it again."""
    with context.entering("stages", STAGES_AT_ONCE) as entered:
        if not entered or context.stopping.is_set():
            return
        worker = secrets.token_hex(8)
        taken = update(
            context,
            number,
            lambda run, conditions: (found := stages.take(run, worker, conditions.now)) and (run, *found),
        )
        if taken:
            _StageRun(context, worker, *taken).run()
            if run := context.store.runs.get(number):
                calls.offer(context, [run], context.store.control.conditions())
            management.finish_if_ready(context)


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
    def __init__(self, context: ServiceContext, worker: str, run: Run, attempt: Attempt, name: StageName) -> None:
        self._context, self._worker, self._run, self._attempt, self._name = context, worker, run, attempt, name
        self._folder = results_folder(context.environment, attempt.hfr_id)
        self._temp = temp_root(context) / attempt.hfr_id
        path = log_path(context.environment, attempt.hfr_id, name)
        self._log = StageLog(path, context.store.runs.step_logs, attempt.hfr_id, name)
        self._inbox = Inbox(context.environment, attempt.hfr_id)
        self._cancel, self._kill, self._over = threading.Event(), threading.Event(), threading.Event()
        self._deadline: float | None = None

    def run(self) -> None:
        stage = self._attempt.stages[self._name]
        result = Stage(stage.due_at, self._worker, log_file=str(self._log.path))
        keeper = threading.Thread(target=self._keep_lease, name="lease", daemon=True)
        self._obey(self._run)
        keeper.start()
        try:
            with closing(self._log):
                aborted = self._execute(result)
            if self._name is not StageName.BEFORE or aborted or StageName.AFTER not in self._run.spec.stages:
                shutil.rmtree(self._temp, ignore_errors=True)
            self._report(result, aborted)
        finally:
            self._over.set()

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
            file = testbed_file_of(context, self._attempt)
            testbed_secrets = file.secret_variables if file else {}
            self._inbox.begin()
            job = Job(
                variables={**scope.variables, **placed, **testbed_secrets},
                params=scope.params,
                published=scope.published,
                settings=context.settings,
                temp_folder=self._temp,
                results_folder=self._folder,
                host_keys=lambda: context.store.host_keys,
                known_hosts=context.environment.known_hosts,
                testbed_login=file.login if file else None,
                cancel=self._cancel,
                kill=self._kill,
                log=self._log.add,
                on_failure=self._log.add_failure,
                keep_tests=self._inbox.add if self._run.spec.results and not is_before else lambda _: None,
                secrets=secret_values(program.secret_inputs | testbed_secrets),
            )
            outcome = execute([Step.model_validate(step) for step in program.steps[self._name]], job)
            result.verdict, result.steps = outcome.verdict, outcome.steps[-100:]
            result.files = list(map(str, outcome.files))
            if is_before:
                result.published = stored_values(context, outcome.published, outcome.published_secrets)
            elif (results := self._run.spec.results) and results.file:
                at_end = replace(scope, variables=job.variables, published=outcome.published)
                self._inbox.add_matching(expand(results.file, at_end), self._temp)
        except (HfrError, OSError) as error:
            self._log.add(f"ERROR the steps cannot run: {error}")
            result.verdict = context.settings.verdict_on_error
            return True
        return outcome.aborted

    def _report(self, result: Stage, aborted: bool) -> None:
        def end(run: Run, conditions: Conditions) -> None:
            if self._context.stopping.is_set() and self._kill.is_set():
                stages.hand_back(run, self._worker, conditions.policy, conditions.now)
            else:
                stages.ended(run, result, aborted, conditions.policy, conditions.now)

        while True:  # hours of work must outlast a Redis outage
            with suppress(RedisError):
                self._log.share()
                self._update(end)
                return
            if self._context.stopping.wait(1):
                return

    def _keep_lease(self) -> None:
        renew_at = 0.0
        while not self._over.wait(_LOOK_INTERVAL):
            is_late = self._deadline and time.monotonic() >= self._deadline
            if self._context.stopping.is_set():
                self._cancel.set()
                self._kill.set()
            try:
                if is_late and not self._cancel.is_set():
                    self._update(lambda run, conditions: stages.time_is_up(run, self._worker))
                if time.monotonic() >= renew_at:
                    self._update(lambda run, conditions: stages.renew(run, self._worker, conditions.now))
                    renew_at = time.monotonic() + self._context.settings.policy.lease_time / 4
                self._obey(self._context.store.runs.get(self._run.number))
                self._log.share()
            except RedisError as error:
                log.debug("run %d: the lease cannot be renewed now: %s", self._run.number, error)

    def _obey(self, run: Run | None) -> None:
        cancels = stages.cancels_for(run, self._worker) if run else 2
        for event in (self._cancel, self._kill)[:cancels]:
            event.set()

    def _update(self, rule: Callable[[Run, Conditions], None]) -> None:
        update(self._context, self._run.number, rule)
