"""What an operator can do to a run as it stands, and how to tell that it no longer stands as they saw it."""

from enum import StrEnum

from hfr_celery.core.model.attempts import STOPPING_ALL, Attempt, Stage
from hfr_celery.core.model.runs import Run, State

_ENDS = (State.CANCELED, State.FINISHED)


class Offer(StrEnum):
    CANCEL = "cancel"
    RERUN = "rerun"  # cancel it, and run it again
    STOP_CLEANUP = "stop_cleanup"
    RETRY = "retry"
    PAUSE = "pause"
    RESUME = "resume"
    PRIORITY = "priority"


def offers(run: Run) -> list[Offer]:
    """Those that would change something."""
    is_finished, attempt = run.state is State.FINISHED, run.current
    goes_on = not is_finished and not (attempt and _is_cancelled_for_good(attempt))
    awaits_tests = any(each.awaits_tests and not each.open_stages for each in run.attempts)
    applies = {
        Offer.CANCEL: goes_on or bool(working_stages(run)) or awaits_tests,
        Offer.RERUN: attempt is not None and not attempt.is_cancelled and not run.excluded,
        Offer.STOP_CLEANUP: any(stage.cancels < STOPPING_ALL for stage in cleaning_stages(run)),
        Offer.RETRY: is_finished and not run.excluded,
        Offer.PAUSE: run.can_start,
        Offer.RESUME: run.paused,
        Offer.PRIORITY: goes_on,
    }
    return [offer for offer in Offer if applies[offer]]


def working_stages(run: Run) -> list[Stage]:
    """The open stages that no cancel has reached."""
    return [s for a in run.attempts for _, s in a.open_stages if not (s.cancels or a.is_cancelled)]


def cleaning_stages(run: Run) -> list[Stage]:
    """The open stages that go on after a cancel: for their NoStop steps, or as a cancelled attempt's `after` steps."""
    return [s for a in run.attempts for _, s in a.open_stages if s.cancels or a.is_cancelled]


def revision(run: Run) -> str:
    """Changes when the run ends, is queued again, or is told to stop. Its mere progress does not change it."""
    turns = sum(e.source != e.target and (e.source in _ENDS or e.target in _ENDS) for e in run.history)
    if (attempt := run.current) and attempt.is_cancelled:
        return f"{turns}-cancel" if _is_cancelled_for_good(attempt) else f"{turns}-rerun"
    return str(turns)


def _is_cancelled_for_good(attempt: Attempt) -> bool:
    return attempt.stop is not None and attempt.is_cancelled and not attempt.stop.rerun
