"""What keeps a dispatched run waiting on GitHub's side, and when that needs a person."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run
from hfr_celery.core.phrases import counted

_NAMED = 5  # runs in one alert


class _Wording(NamedTuple):
    what: str
    advice: str
    patience: float  # in settle_times, before a person is asked


class GitHubWait(Enum):
    APPROVAL = _Wording("an approval on GitHub", "a reviewer must approve or reject it", 0)
    RUNNER = _Wording("a free runner on GitHub", "see whether a runner with the job's labels is online", 3)
    CONCURRENCY = _Wording("its concurrency group on GitHub", "see which run holds the group", 3)
    RIGHT_TO_CANCEL = _Wording(
        "a cancel that GitHub refuses", "cancel it there, or give HFR's token write access to Actions", 0
    )


_BY_STATUS = {
    "waiting": GitHubWait.APPROVAL,
    "action_required": GitHubWait.APPROVAL,
    "queued": GitHubWait.RUNNER,
    "pending": GitHubWait.CONCURRENCY,
}


def wait_of(attempt: Attempt) -> GitHubWait | None:
    if not attempt.github or attempt.ended_at is not None:
        return None
    if attempt.stop:
        return GitHubWait.RIGHT_TO_CANCEL if attempt.stop.forbidden else None
    return _BY_STATUS.get(attempt.github.status or "")


def overdue_waits(active: Sequence[Run], conditions: Conditions) -> Iterator[tuple[str, str]]:
    """An alert's key and text for each kind, as one cause usually holds up many runs."""
    waiting: dict[GitHubWait, list[tuple[Run, Attempt]]] = defaultdict(list)
    for run in active:
        for attempt in run.all_attempts():
            since = attempt.released_at or attempt.sent_at or attempt.started_at
            wait = wait_of(attempt)
            if wait and conditions.now - since >= wait.value.patience * conditions.policy.settle_time:
                waiting[wait].append((run, attempt))
    for wait, ((run, attempt), *others) in waiting.items():
        link = f": {attempt.github.html_url}" if attempt.github and attempt.github.html_url else ""
        numbers = ", ".join(str(other.number) for other, _ in others[:_NAMED]) + ", ..." * (len(others) > _NAMED)
        more = f", with {counted(len(others), 'more run')} ({numbers})" if others else ""
        text = f"run {run.number} waits for {wait.value.what}{more}; {wait.value.advice}{link}"
        yield f"waiting {wait.name.lower()}", text
