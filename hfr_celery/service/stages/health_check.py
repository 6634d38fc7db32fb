"""Runs a machine's health check in this process, under a lease."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from hfr_celery.config.steps import Step
from hfr_celery.core.model.health_checks import CheckResult
from hfr_celery.core.model.holds import Holds
from hfr_celery.core.model.lab import Testbed
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.specs import Program
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.core.model.verdicts import Verdict, worst
from hfr_celery.core.placement import health_checks
from hfr_celery.core.templating.expansion import Scope
from hfr_celery.core.templating.inputs import planned_variables, run_variables, slice_variables
from hfr_celery.errors import HfrError
from hfr_celery.queues import STAGES_AT_ONCE, Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries.step_logs import HEALTH_CHECK, log_path, results_folder
from hfr_celery.service.stages.jobs import make_job
from hfr_celery.service.stages.leasing import LeaseHolder
from hfr_celery.service.stages.log import StageLog
from hfr_celery.service.stages.testbed import testbed_file_of
from hfr_celery.steps.engine import execute
from hfr_celery.steps.library import Library
from hfr_celery.store.health_checks import CheckLog

_WAIT_FOR_RESERVATION, _POLL = 5, 0.1  # seconds; the watcher reserves a free machine at once


def run_due_check(context: ServiceContext, machine: str) -> None:
    """If the machine is not reserved in a moment, the check stays due for a later tick."""
    store, worker = context.store, f"check-{secrets.token_hex(8)}"
    with context.entering("stages", STAGES_AT_ONCE) as has_room, context.entering(f"check {machine}") as is_only:
        give_up_at = time.monotonic() + _WAIT_FOR_RESERVATION
        while has_room and is_only and (asked_at := time.monotonic()) < give_up_at:
            now = store.control.now()
            if machine not in health_checks.due(store.orders.holds(), now):
                return
            if store.orders.change_holds(lambda holds: health_checks.take(holds, machine, worker, store.control.now())):
                policy = store.control.conditions().policy
                _CheckRun(context, machine, worker, policy, LeaseHolder(context, policy, asked_at)).run()
                return
            if context.stopping.wait(_POLL):
                return


class _CheckRun:
    def __init__(self, context: ServiceContext, machine: str, worker: str, policy: Policy, holder: LeaseHolder) -> None:
        self._context, self._store, self._policy = context, context.store, policy
        self._machine, self._worker, self._holder = machine, worker, holder
        self._checks = health_checks.checks_of(machine, self._store.lab.layout(), policy)
        self._log = StageLog(log_path(context.environment, worker, HEALTH_CHECK), self._save_log)
        self._deadline = time.monotonic() + sum(settings.time_limit for _, settings in self._checks)

    def run(self) -> None:
        with self._holder.holding(self._renew, self._look):
            with closing(self._log):
                verdict, fault = self._execute()
            is_unfinished = self._holder.lease.has_lapsed or self._holder.is_shutting_down
            self._holder.until_done(self._hand_back if is_unfinished else lambda: self._conclude(verdict, fault))

    def _execute(self) -> tuple[Verdict, str]:
        """The verdict, and why the check cannot run if it cannot."""
        try:
            library = Library(Path(self._context.settings.dir_testcases))
            checks = [(testbed, library.steps_of([settings.test_case])) for testbed, settings in self._checks]
            verdict = worst(self._run_steps(steps, testbed) for testbed, steps in checks)
        except (HfrError, OSError) as error:
            self._log.add(f"ERROR the health check cannot run: {error}")
            return Verdict.ERROR, str(error)
        if self._holder.cancel.is_set() and time.monotonic() >= self._deadline:
            self._log.add("ERROR the health check has taken longer than its timeout_minutes")
            return Verdict.FAIL, ""
        return verdict, ""

    def _run_steps(self, steps: Sequence[Step], testbed: Testbed) -> Verdict:
        context = self._context
        with tempfile.TemporaryDirectory(prefix="hfr-", ignore_cleanup_errors=True) as temp:
            variables = {
                **planned_variables(Program()),
                **run_variables(testbed.node, 0),
                **slice_variables({}),
                **testbed.all_variables,
                "Testbed": testbed.name,
                "ExecutionId": self._worker,
                "TempFolder": temp,
            }
            file = testbed_file_of(context, testbed.name, self._machine)
            job = make_job(context, self._worker, Scope(variables, {}, {}), Path(temp), file, self._holder, self._log)
            outcome = execute(steps, job)
        return worst([outcome.verdict, Verdict.ERROR if outcome.aborted else Verdict.PASS])

    def _conclude(self, verdict: Verdict, fault: str) -> None:
        store, machine = self._store, self._machine
        self._log.share()
        earlier = store.health_checks.results().get(machine)
        result = CheckResult(self._worker, store.control.now(), verdict, fault)

        def conclude(holds: Holds) -> bool:
            if not health_checks.may_go_on(holds.placed, machine, self._worker):
                return False
            # The result is stored first: a tick that found the hold gone and the old result would hold it again.
            store.health_checks.set_result(
                machine, health_checks.conclude(holds, machine, result, earlier, self._policy)
            )
            return True

        if not store.orders.change_holds(conclude):
            self._hand_back()
            return
        if earlier and earlier.id != self._worker and not earlier.has_failed:
            shutil.rmtree(results_folder(self._context.environment, earlier.id), ignore_errors=True)
        for testbed, _ in self._checks[:1]:
            self._context.send(Task.SCHEDULE, node=testbed.node)

    def _hand_back(self) -> None:
        def hand_back(holds: Holds) -> None:
            if check := health_checks.leased_to(holds.placed, self._machine, self._worker):
                health_checks.hand_back(check)

        self._store.orders.change_holds(hand_back)

    def _renew(self) -> Policy | None:
        now = self._store.control.now()
        is_held = self._store.orders.change_holds(
            lambda holds: health_checks.renew(holds, self._machine, self._worker, now)
        )
        return self._policy if is_held else None

    def _look(self) -> None:
        overdue = time.monotonic() - self._deadline
        self._holder.stop_steps((overdue >= 0) + (overdue >= self._policy.settle_time))  # NoStop steps get a while
        if health_checks.may_go_on(self._store.orders.holds(), self._machine, self._worker):
            self._log.share()
        else:
            self._holder.lease.give_up()

    def _save_log(self, lines: Sequence[str], failures: Sequence[FailedStep]) -> None:
        self._store.health_checks.set_log(self._machine, CheckLog(self._worker, lines, failures))
