"""Reads all the active runs with a few requests for GitHub's list, in place of one request for each."""

import random

from hfr_celery.core.lifecycle import actions, following
from hfr_celery.github.client import RunAnswer
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability, calls
from hfr_celery.service.github.reads import Read, record_reads


def survey(context: ServiceContext) -> None:
    """Whatever the list does not show is read by its id, and so is a run whose end takes further requests."""
    store = context.store
    conditions = store.control.conditions()
    due = {
        attempt.github.id: (run, attempt)
        for run in store.runs.each(store.runs.active())
        for attempt in run.all_attempts()
        if attempt.github and actions.is_read_due(attempt, conditions)
    }
    if conditions.github_block or not due:
        return
    spot_check = random.choice(list(due))  # left to be read by its id, so that even a stale list hides no end for ever
    try:
        for reports in context.github.run_list.find(due):
            reads = []
            for report in reports:
                if not following.needs_ending(report) and (report.id != spot_check or report.is_completed):
                    run, known = due.pop(report.id)
                    reads.append(Read(run, known, RunAnswer(report, known.etag if report == known.github else "")))
            record_reads(context, reads)
    except availability.FAILURES as error:
        availability.note_failure(context, error)
    unread = store.runs.each(list({run.number for run, _ in due.values()}))
    calls.offer(context, unread, store.control.conditions(), may_survey=False)
