"""Reservations that HFR's own jobs left behind. No other job's is ever removed unasked."""

from hfr_celery.core.lifecycle.job_files import own_files
from hfr_celery.core.model.attempts import Attempt, WorkflowRun
from hfr_celery.core.model.machines import Machine
from hfr_celery.core.model.records import Record
from hfr_celery.core.model.runs import Run

ENDED_JOB_MEMORY = 30 * 24 * 3600  # as long as GitHub lets a run be re-run


class EndedJob(Record):
    """A job of ours that GitHub has reported completed or deleted."""

    dead_since: float | None  # None: it has since been re-run by hand, under the same id
    run_attempt: int | None = None
    files: tuple[str, ...] = ()  # the names that its reservation can have


def ended_job(run: Run, attempt: Attempt) -> EndedJob | None:
    if not (attempt.github and attempt.is_dead):
        return None
    return EndedJob(attempt.ended_at, attempt.github.run_attempt, own_files(run, attempt))


def is_left_by(machine: Machine, job: EndedJob) -> bool:
    """For a machine whose one file ends in the job's id."""
    return machine.reservation is not None and machine.reservation.files[0] in job.files


def sole_job_on(machine: Machine) -> int | None:
    """The GitHub id of the job that alone holds a machine in sight."""
    reservation = machine.reservation
    return reservation.github_id if machine.problem is None and reservation and len(reservation.files) == 1 else None


def needs_reread(machine: Machine, job: EndedJob, settle_time: float, now: float) -> bool:
    """The job has had its time to release the machine, or it is being re-run by hand and may end again."""
    if machine.reservation is None or job.dead_since is None:
        return machine.reservation is not None
    return now - max(job.dead_since, machine.reservation.since) >= settle_time


def reread(job: EndedJob, report: WorkflowRun | None, now: float) -> EndedJob:
    """The job after a fresh read, which is None if GitHub has no such run. Any sign of life restarts its time."""
    if report and not report.is_completed:
        return EndedJob(None, report.run_attempt, job.files)
    attempt = report.run_attempt if report else job.run_attempt
    return job if job.dead_since is not None and attempt == job.run_attempt else EndedJob(now, attempt, job.files)
