"""Campaigns of a few jobs, written as one letter for each repeat of each test."""

from hfr_celery.core.findings.judging import JobFindings, JobRepeat
from hfr_celery.core.findings.rows import JobTests
from hfr_celery.core.model.attempts import Attempt, WorkflowRun
from hfr_celery.core.model.collection import Collected, Collection
from hfr_celery.core.model.jobs import jobs_of
from hfr_celery.core.model.runs import Conclusion, Run, State
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.stays import Stay
from hfr_celery.core.model.verdicts import Verdict
from tests.result_files import sheet

_OUTCOMES = {"p": "passed", "F": "failed", "s": "skipped", "r": "retried"}  # and "-" for a repeat without the test


def job(tests, machines=None, node="2n-icx", hours=4, message="rate too low", **inputs):
    """Runs with their sheets. `machines` has a letter for each repeat, and "?" for an unknown one."""
    made = []
    for repeat, letters in enumerate(zip(*tests.values(), strict=True) if tests else [()]):
        machine = machines[repeat].strip("?") or None if machines else "a"
        verdict = Verdict.FAIL if "F" in letters else Verdict.PASS
        attempt = Attempt(
            "id",
            repeat,
            repeat + hours * 3600,
            verdict,
            machine=machine,
            testbed=f"tb-{machine}",
            stays=[Stay(machine or "", repeat, repeat + hours * 3600)],
            github=WorkflowRun(1, status="completed"),
        )
        spec = Spec(node, "perf", "perf.yml", "master", {"node": node, "suite": "mrr", **inputs}, repeat=repeat)
        run = Run(0, spec, 5, State.FINISHED, conclusion=Conclusion.SUCCESS, attempts=[attempt])
        outcomes = {name: _OUTCOMES[letter] for name, letter in zip(tests, letters, strict=True) if letter != "-"}
        its_sheet = sheet(outcomes, message) if tests else None
        attempt.collection = Collection(Collected.READ, its_sheet.counts) if its_sheet else None
        made.append((run, its_sheet))
    return made


def campaign(*jobs):
    repeats = {}
    for number, (run, its_sheet) in enumerate((made for its_runs in jobs for made in its_runs), 1):
        run.number, attempt = number, run.attempts[0]
        if its_sheet:
            repeats[number] = JobRepeat(number, attempt.hfr_id, attempt.machine, attempt.testbed, its_sheet)
    return [
        JobTests(found, JobFindings([repeats[run.number] for run in found.runs if run.number in repeats]))
        for found in jobs_of(run for its_runs in jobs for run, _ in its_runs)
    ]
