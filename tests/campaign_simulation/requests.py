"""The requests to GitHub. Every decision about them is the core's."""

from collections import Counter
from functools import partial

from hfr_celery.core.blocking import failures
from hfr_celery.core.blocking.failures import Failure, FailureKind
from hfr_celery.core.lifecycle import actions, dispatching, following
from hfr_celery.core.lifecycle.actions import Call
from hfr_celery.core.model.attempts import WorkflowRun
from hfr_celery.core.model.specs import Route


class Requests:
    def __init__(self, memory, update, make_job):
        self.memory, self.world, self._update, self._make_job = memory, memory.world, update, make_job
        self.posts, self.run_of = Counter(), {}

    def advance(self, number):
        run = self.memory.runs[number]
        if action := actions.next_action(run, self.memory.conditions()):
            call = {Call.DISPATCH: self._dispatch, Call.READ: self._read, Call.CANCEL: self._cancel}[action.call]
            call(run, action.attempt, partial(self._update_attempt, number, action.attempt.hfr_id))

    def search(self):
        now = self.world.now
        runs = [run for run in self.memory.runs if run.strays or run.number in self.memory.active]
        sought = [(run, a) for run in runs for a in run.all_attempts() if dispatching.is_search_due(run, a, now)]
        if sought and not self.memory.conditions().github_block and self.answers():
            listed = {job.hfr_id: job for job in self.world.jobs.values() if job.visible_at <= now and not job.deleted}
            for run, attempt in sought:
                job = listed.get(attempt.hfr_id)
                rule = partial(dispatching.found, made=job.report()) if job else dispatching.not_found
                self._update_attempt(run.number, attempt.hfr_id, rule)

    def answers(self, update=None):
        """Makes a request that reads or cancels, and tells the core if it fails."""
        if (failure := self.world.failure()) and self._github_works_despite(failure) and update:
            update(partial(following.request_failed, message=failure.message))
        return not failure

    def probe(self):
        if self.memory.conditions().holding(failures.BlockKind.RATE_LIMIT):
            return False
        failure = self.world.failure(of_probe=True)
        self.memory.update_blocks(
            partial(failures.probe_failed, failure=failure) if failure else failures.probe_succeeded
        )
        return not failure

    def _github_works_despite(self, failure):
        return self.memory.update_blocks(partial(failures.request_failed, failure=failure)) and self.probe()

    def _update_attempt(self, number, hfr_id, rule):
        return self._update(number, lambda run, conditions: (a := run.attempt(hfr_id)) and rule(run, a, conditions))

    def _dispatch(self, run, attempt, update):
        world = self.world
        route = Route("workflow.yml", "id", time_limit=world.pace.time_limit if run.spec.testbed_input else None)
        if not update(partial(dispatching.begin, route=route)) or world.meets("crashes", 0.1):
            return
        self.posts[attempt.hfr_id] += 1
        self.run_of[attempt.hfr_id] = run.number
        if not (failure := world.failure() or world.dispatch_failure()):
            job = self._make_job(run, attempt.hfr_id)
            failure = Failure(FailureKind.UNANSWERED, "504") if world.meets("lost replies", 0.2) else None
        if failure:
            works = dispatching.needs_github_checked(failure) and self._github_works_despite(failure)
            update(partial(dispatching.failed, failure=failure, github_works=works))
        elif not world.meets("crashes", 0.1):
            made = None if "old server" in world.troubles else WorkflowRun(job.id)
            update(lambda run, attempt, conditions: dispatching.accepted(run, attempt, made, conditions))

    def _read(self, run, attempt, update):
        job = self.world.jobs[attempt.github.id]
        if self.answers(update):
            is_known = not (job.deleted or job.visible_at > self.world.now >= job.visible_at - 2)
            report = job.report() if is_known else None
            ending = job.ending() if report and following.needs_ending(report) else None
            reading = following.Reading(report, "", ending, self.memory.stays.get(job.id, []), attempt.read_after)
            update(partial(following.read, reading=reading))

    def _cancel(self, run, attempt, update):
        job, forcing = self.world.jobs[attempt.github.id], attempt.stop.forcing
        if self.answers(update):
            self.world.cancel(job, forcing)
            update(
                lambda run, a, conditions: following.cancel_answered(
                    run, a, forcing, job.fate != "immortal", conditions.now
                )
            )
