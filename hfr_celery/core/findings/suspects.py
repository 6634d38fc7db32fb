"""Machines on which tests keep failing that pass on the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from hfr_celery.core.findings.rows import JobTests
from hfr_celery.core.findings.waivers import Excuses
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run

# A flaky test gets the finding by chance now and then, so it takes more than that to lose a machine's hours.
RUNS_IN_A_ROW = 3
_PASSES_ELSEWHERE = 2


class Suspect(NamedTuple):
    machine: str
    runs: list[tuple[Run, Attempt]]  # its latest, newest first; in each of them such a test failed
    tests: list[str]


def suspects(jobs: Sequence[JobTests], excuses: Excuses | None) -> Iterator[Suspect]:
    accusing: dict[int, list[str]] = defaultdict(list)  # tests, by run
    on_machine: dict[str, list[tuple[Run, Attempt]]] = defaultdict(list)
    for job, findings in jobs:
        for test, judged in findings.not_passing.items():
            if judged.blamed and judged.passed >= _PASSES_ELSEWHERE and not (excuses and excuses.of_test(job, test)):
                for repeat in judged.failed_in:
                    accusing[repeat.run].append(test)
        for run in job.runs:
            # A run without failures speaks for its machine. One with failures that prove nothing is passed over.
            is_telling = run.test_counts and (run.number in accusing or not run.test_counts.failed)
            if is_telling and (attempt := run.deciding_attempt) and attempt.machine:
                on_machine[attempt.machine].append((run, attempt))
    for machine, runs in on_machine.items():
        runs.sort(key=lambda pair: pair[1].started_at, reverse=True)
        if len(streak := list(takewhile(lambda pair: pair[0].number in accusing, runs))) >= RUNS_IN_A_ROW:
            yield Suspect(machine, streak, sorted({test for run, _ in streak for test in accusing[run.number]}))
