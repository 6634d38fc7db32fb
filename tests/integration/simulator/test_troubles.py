"""The lab's troubles, and what the client can tell of each."""

import io
import zipfile

import pytest
import requests

from hfr_celery.core.model.job_endings import Interruption, JobEnding
from hfr_celery.simulator import Build, Concurrency, Fate
from tests.waiting import wait_until


def completed(job):
    wait_until(lambda: job.conclusion)
    return job


def on_testbed(job):
    wait_until(lambda: job.testbed)
    return job


@pytest.fixture
def workflow(lab):
    return lab.github.workflows["perf.yml"]


def test_only_a_job_that_reaches_the_end_of_its_tests_has_tested(lab, api, client):
    lab.jobs.fate = Fate.FAILS
    for build in (Build.MISSING, Build.BROKEN, Build.GOOD):
        lab.jobs.build = build
        completed(api.start())
    lab.machines[0].faulty = True
    completed(api.start())
    assert [(job.conclusion, job.tested, bool(job.uses), client.ending_of(job.id).step) for job in lab.jobs] == [
        ("failure", False, False, "Download the build"),
        ("failure", False, True, "Test"),
        ("failure", True, True, "Test"),
        ("failure", False, True, "Test"),
    ]
    assert not lab.machines[0].reserved


def test_a_job_gives_an_uncalibrated_machine_back_and_tries_the_next(lab, api):
    lab.machines[0].uncalibrated = True
    moved, looping = on_testbed(api.start()), api.start()
    assert moved.machine is lab.machines[1]
    wait_until(lambda: len(looping.uses) > 1)
    assert lab.jobs.in_progress == [moved, looping]
    looping.cancel()
    assert not lab.machines[0].reserved


@pytest.mark.parametrize(
    ("fate", "conclusion", "interruption"),
    [
        (Fate.TIMES_OUT, "cancelled", Interruption.TIME_OUT),
        (Fate.RUNNER_LOST, "failure", Interruption.RUNNER_LOST),
        (Fate.CANCELLED, "cancelled", None),
    ],
)
def test_an_interruption_is_told_only_where_annotations_can_be_read(lab, api, client, fate, conclusion, interruption):
    lab.jobs.fate = fate
    job = completed(api.start())
    ending = client.ending_of(job.id)
    assert (job.conclusion, job.tested) == (conclusion, False)
    assert (ending.job, ending.interruption, ending.annotated) == ("test", interruption, True)
    lab.github.faults.checks_readable = False
    assert client.ending_of(job.id) == JobEnding("test", ending.step, ending.seconds)


def test_an_ending_says_how_long_the_job_ran(api, client, workflow):
    workflow.timeout_minutes = 0.0001
    job = completed(api.start())
    job.on_runner_at = job.completed_at - 21_600
    assert client.ending_of(job.id).seconds == 21_600


def test_a_broken_workflow_is_refused_or_fails_to_start(api, client, workflow):
    workflow.starts = False
    job = api.start()
    assert (job.conclusion, client.ending_of(job.id)) == ("startup_failure", JobEnding())
    workflow.parses = False
    assert "failed to parse workflow" in api.dispatch().json()["message"]


@pytest.mark.parametrize(
    ("concurrency", "conclusions"),
    [
        (Concurrency(), ["success", "cancelled", "success"]),
        (Concurrency(cancel_in_progress=True), ["cancelled", "cancelled", "success"]),
        (Concurrency(queue_all=True), ["success"] * 3),
        (Concurrency("{note}", cancel_in_progress=True), ["success"] * 3),
    ],
)
def test_runs_of_one_concurrency_group_displace_each_other(api, client, workflow, concurrency, conclusions):
    workflow.concurrency = concurrency
    jobs = [on_testbed(api.start(note="0")), api.start(note="1"), api.start(note="2")]
    for job in jobs:
        wait_until(lambda job=job: job.testbed or job.conclusion)
        job.finish()
    assert [completed(job).conclusion for job in jobs] == conclusions
    displaced = client.ending_of(jobs[0].id).interruption is Interruption.CONCURRENCY
    assert displaced == (conclusions[0] == "cancelled")


def test_a_job_waits_for_approval_and_then_for_a_runner(lab, api, workflow):
    workflow.needs_approval = True
    lab.jobs.set_runners(0)
    job = api.start()
    assert job.status == "waiting"
    job.approve()
    job.proceed()
    assert job.status == "queued"
    lab.jobs.set_runners(1)
    assert job.status == "in_progress"


def test_a_job_outlives_a_reboot_without_its_reservation(lab, api):
    first = on_testbed(api.start())
    first.machine.reboot()
    second = on_testbed(api.start())
    first.finish()
    assert (first.tested, second.shared_machine, second.machine.holder) == (True, True, second.reservation_file)


def test_a_job_that_is_given_a_testbed_leaves_its_reservation_alone(lab, api, workflow):
    workflow.testbed_input = "testbed"
    lab.machines[1].reserve("manager")
    covered, bare = (on_testbed(api.start(testbed=f"lf_2n_icx_testbed00{number}")) for number in (2, 1))
    covered.finish()
    assert (covered.machine.holder, covered.evicted, bare.evicted) == ("manager", False, True)


def test_an_artifact_comes_from_another_host_for_a_while(lab, api):
    lab.jobs.fate, lab.jobs.artifacts = Fate.FAILS, lambda job: {"junit": {"out.xml": b"<a/>"}}
    job = completed(api.start())
    (listed,) = api.get(f"/actions/runs/{job.id}/artifacts").json()["artifacts"]
    path = f"/actions/artifacts/{listed['id']}/zip"
    reply = api.get(path)
    assert zipfile.ZipFile(io.BytesIO(reply.content)).read("out.xml") == b"<a/>"
    assert lab.github.storage.tokens_seen == 0
    lab.github.storage.link_lifetime = 0
    assert api.get(path).status_code == requests.codes.forbidden
    job.artifacts[0].expired = True
    assert api.get(path).status_code == requests.codes.gone
