from datetime import date

import pytest

from hfr_celery.core.findings.judging import JobFindings
from hfr_celery.core.findings.matrix import matrix
from hfr_celery.core.findings.rows import rows_of
from hfr_celery.core.findings.sign_off import sign_off
from hfr_celery.core.findings.waivers import Excuses, Waiver
from hfr_celery.core.model.attempts import Stage
from hfr_celery.core.model.collection import Collected, Collection
from hfr_celery.core.model.runs import Conclusion, State
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.verdicts import Verdict
from tests.unit.findings.campaigns import campaign, job


def excuses(**patterns):
    return Excuses([Waiver(**patterns, reason="r", ticket="T-1")], date(2027, 1, 1))


@pytest.mark.parametrize(
    ("letters", "is_clear"), [("pp", True), ("pr", True), ("ss", True), ("pF", False), ("FF", False)]
)
def test_a_failed_test_stands_in_the_way_until_it_is_excused(letters, is_clear):
    jobs = campaign(job({"t": letters}))
    assert sign_off(jobs, excuses(test="other")).is_clear is is_clear
    assert sign_off(jobs, excuses(test="t")).is_clear


@pytest.mark.parametrize(
    ("of_the_run", "of_its_attempt", "lack"),
    [
        ({"state": State.RUNNING}, {}, "unfinished"),
        ({}, {"collection": Collection()}, "unfinished"),
        ({"conclusion": Conclusion.CANCELLED}, {"verdict": Verdict.CANCEL}, "no_result"),
        ({}, {"collection": Collection(Collected.GIVEN_UP, problem="expired")}, "tests_unread"),
        ({}, {"collection": None}, "unexplained"),
        ({}, {"stages": {StageName.AFTER: Stage(0, ended_at=1, verdict=Verdict.FAIL)}}, "unexplained"),
    ],
)
def test_a_tests_waiver_does_not_cover_what_else_is_wrong_with_its_run(of_the_run, of_its_attempt, lack):
    jobs = campaign(job({"t": "F"}))
    (run,) = jobs[0].job.runs
    for record, changes in ((run, of_the_run), (run.attempts[0], of_its_attempt)):
        for name, value in changes.items():
            setattr(record, name, value)
    signed = sign_off(jobs, excuses(test="t"))
    assert ([gap.lack for gap in signed.gaps], signed.is_clear) == ([lack], False)
    assert sign_off(jobs, excuses(job="perf")).is_clear is (lack != "unfinished")


def test_tests_whose_file_is_lost_are_not_taken_for_passed():
    (tested,) = campaign(job({"t": "p"}))
    assert not sign_off([tested._replace(findings=JobFindings([]))], None).is_clear


def test_the_same_suite_on_two_nodes_shares_a_line_of_the_matrix():
    jobs = [job({"t": "p", "u": "F"}, node=node, suite=f"#{node}-mrr") for node in ("2n-icx", "3n-icx")]
    jobs = campaign(job({"t": "p"}, suite="#2n-icx-soak"), *jobs)
    lines = matrix(jobs, rows_of(jobs, excuses(node="3n-*")))
    assert [(line.title, [(cell.tests, cell.excused) for cell in line.cells]) for line in lines] == [
        ("#mrr", [({"passes": 1, "fails": 1}, 0), ({"passes": 1}, 1)]),
        ("#soak", [({"passes": 1}, 0)]),
    ]
