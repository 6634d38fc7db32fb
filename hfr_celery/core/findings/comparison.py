"""What has changed from one campaign to another."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from hfr_celery.core.findings.judging import Finding, JobFindings
from hfr_celery.core.findings.rows import ComparedRow, FindingChange, JobTests, row_of
from hfr_celery.core.findings.waivers import Excuses
from hfr_celery.core.forecast.durations import job_of, result_of, usual_seconds
from hfr_celery.core.model.jobs import Job

_BADNESS = {Finding.PASSES: 0, Finding.SKIPPED: 0, Finding.FLAKY: 1, Finding.FAILS_ON_TESTBED: 1, Finding.FAILS: 2}
_MOVED = 1.25  # the ratio of two durations that is worth telling
_NOTHING = JobFindings(())


class Pair(NamedTuple):
    """One job in both campaigns, or in only one."""

    old: JobTests | None
    new: JobTests | None

    @property
    def job(self) -> Job:
        tested = self.new or self.old
        assert tested
        return tested.job

    @property
    def is_awaited(self) -> bool:
        """The new campaign has the job and none of its tests, which does not make them gone."""
        return bool(self.old and self.old.findings.repeats and self.new and not self.new.findings.repeats)


class DurationMove(Struct):
    job: str
    node: str
    old_seconds: float
    new_seconds: float


def counterparts(old: Sequence[Job], new: Sequence[Job]) -> dict[Job, Job]:
    """For each new job, the old one that does the same work. The closest kind of match goes first."""
    found: dict[Job, Job] = {}
    for key in (_exactly, _across_branches, _across_parameters):
        if unmatched := [job for job in new if job not in found]:
            candidates = {key(job): job for job in old}
            found |= {job: match for job in unmatched if (match := candidates.get(key(job)))}
    return found


def paired(old: Sequence[JobTests], new: Sequence[JobTests]) -> list[Pair]:
    of_old = {tested.job: tested for tested in old}
    found = counterparts(list(of_old), [tested.job for tested in new])
    taken = set(found.values())
    pairs = [Pair(of_old[found[tested.job]] if tested.job in found else None, tested) for tested in new]
    return pairs + [Pair(tested, None) for tested in old if tested.job not in taken]


def compared_rows(pairs: Sequence[Pair], excuses: Excuses | None, *, every: bool = False) -> Iterator[ComparedRow]:
    """Without `every`, only the tests that have changed or do not pass."""
    for pair in pairs:
        if pair.is_awaited:
            continue
        old, new = (tested.findings if tested else _NOTHING for tested in pair)
        names = old.names() | new.names() if every else old.names() ^ new.names()
        names = names.union(old.not_passing, new.not_passing)
        before, after = old.judge(names), new.judge(names)
        for test in sorted(names):
            was, now = before.get(test), after.get(test)
            row = row_of(pair.job, test, now or before[test], excuses if now else None)
            old_finding = was.finding if was else None
            yield ComparedRow(*astuple(row), change_of(old_finding, now.finding if now else None), old_finding)  # type: ignore[call-arg]


def change_of(old: Finding | None, new: Finding | None) -> FindingChange | None:
    if old is None or new is None:
        return FindingChange.NEW if old is None else FindingChange.GONE
    if _BADNESS[new] > _BADNESS[old]:
        return FindingChange.BROKE
    return FindingChange.MENDED if _BADNESS[old] and new is Finding.PASSES else None


def duration_moves(pairs: Sequence[Pair]) -> list[DurationMove]:
    """The largest move first."""
    moves = [
        DurationMove(new.job.label, new.job.node, before, after)
        for old, new in pairs
        if old and new and (before := _usual_seconds(old.job)) and (after := _usual_seconds(new.job))
    ]
    return sorted((move for move in moves if _ratio(move) >= _MOVED), key=_ratio, reverse=True)


def _exactly(job: Job) -> Hashable:
    return job.node, job.spec.work, job.spec.ref, frozenset(job.inputs.items())


def _across_branches(job: Job) -> Hashable:
    return job_of(job.spec)


def _across_parameters(job: Job) -> Hashable:
    """A re-spin gives a parameter, such as the build, another value."""
    return job_of(replace(job.spec, inputs=job.spec.inputs | job.spec.param_inputs))


def _usual_seconds(job: Job) -> float | None:
    return usual_seconds(
        [result for run in job.runs if (attempt := run.deciding_attempt) and (result := result_of(run.spec, attempt))]
    )


def _ratio(move: DurationMove) -> float:
    return max(move.old_seconds, move.new_seconds) / min(move.old_seconds, move.new_seconds)
