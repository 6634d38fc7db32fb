import base64
import math
import time

import pytest
import yaml

from hfr_celery.simulator import Fate
from tests.waiting import wait_until


def test_a_dispatch_makes_a_run_whose_title_ends_with_the_id_input(lab, api):
    run_id = api.dispatch({"hfr_run_id": "0123456789"}, return_run_details=True).json()["workflow_run_id"]
    run = api.get(f"/actions/runs/{run_id}").json()
    assert run["name"] == run["display_title"] == "csit-vpp-perf-report-coverage-2602-2n-icx-0123456789"
    assert lab.jobs[0].hfr_id == "0123456789"
    assert api.dispatch().status_code == 204


def test_bad_dispatches_get_githubs_messages_and_make_no_run(lab, api):
    answers = [api.dispatch(inputs) for inputs in ({"typo": "1"}, {"node": None}, {"dut": "toaster"})]
    answers.append(api.dispatch(ref="nowhere"))
    lab.github.workflows["perf.yml"].enabled = False
    answers.append(api.dispatch())
    assert [answer.json()["message"] for answer in answers] == [
        'Unexpected inputs provided: ["typo"]',
        "Required input 'node' not provided",
        "Provided value 'toaster' for input 'dut' not in the list of allowed values",
        "No ref found for: nowhere",
        "Cannot trigger a 'workflow_dispatch' on a disabled workflow",
    ]
    assert {answer.status_code for answer in answers} == {422}
    assert api.get("/actions/workflows/perf.yml").json()["state"] == "disabled_manually"
    assert not lab.jobs


def test_the_workflow_file_comes_raw_or_in_base64(lab, api):
    path = "/contents/.github/workflows/perf.yml"
    raw = api.get(path, headers={"Accept": "application/vnd.github.raw+json"}).content
    assert base64.b64decode(api.get(path).json()["content"]) == raw
    assert yaml.safe_load(raw)["run-name"].endswith("-${{ inputs.hfr_run_id }}")
    assert api.get(path, ref="nowhere").status_code == 404
    lab.github.workflows["perf.yml"].readable = False
    assert api.get(path).status_code == 403


def test_reading_an_unchanged_run_is_free(lab, api):
    job = api.start()
    wait_until(lambda: job.testbed)
    known = {"If-None-Match": api.get(f"/actions/runs/{job.id}").headers["ETag"]}
    assert api.get(f"/actions/runs/{job.id}", headers=known).status_code == 304
    job.kill()
    assert api.get(f"/actions/runs/{job.id}", headers=known).json()["conclusion"] == "failure"
    assert lab.github.charged_reads == 2


def test_lists_come_newest_first_in_linked_pages_and_can_be_filtered(lab, api):
    job = api.start()
    wait_until(lambda: job.testbed)
    lab.jobs.add_other_runs(150)
    first = api.get("/actions/workflows/perf.yml/runs", per_page=100)
    second = api.session.get(first.links["next"]["url"])
    assert second.json()["workflow_runs"][-1]["id"] == job.id
    assert "next" not in second.links

    def count(**query):
        return api.get("/actions/runs", **query).json()["total_count"]

    created = second.json()["workflow_runs"][-1]["created_at"]
    assert (count(status="in_progress"), count(created=f">={created}"), count(created=f"<{created}")) == (1, 151, 0)
    lab.github.faults.filtered_list_lag = math.inf
    assert (count(status="in_progress"), count()) == (0, 151)


def test_a_failed_dispatch_may_or_may_not_have_made_a_run(lab, api):
    lab.github.faults.fail_next_dispatch(502)
    lab.github.faults.fail_next_dispatch(makes_run=True)
    assert [(api.dispatch().status_code, len(lab.jobs)) for _ in range(3)] == [(502, 0), (500, 1), (204, 2)]


def test_the_dispatch_hook_runs_before_the_answer_and_may_use_the_lab(lab, api):
    lab.github.faults.after_dispatch = lambda job: job.kill("startup_failure")
    assert api.start().conclusion == "startup_failure"


def test_a_run_can_be_unknown_at_first_then_untitled_then_deleted(lab, api):
    faults = lab.github.faults
    faults.fresh_id_unknown_for = faults.title_delay = math.inf
    job = api.start()
    assert api.get(f"/actions/runs/{job.id}").status_code == 404
    faults.fresh_id_unknown_for = 0
    assert api.get(f"/actions/runs/{job.id}").json()["display_title"] == "perf"
    job.delete()
    assert api.get(f"/actions/runs/{job.id}").status_code == 404
    assert api.get("/actions/runs").json()["workflow_runs"] == []


def test_an_old_enterprise_server_refuses_to_return_the_id(lab, api):
    lab.github.faults.old_enterprise_server = True
    assert "not a permitted key" in api.dispatch(return_run_details=True).json()["message"]
    assert api.dispatch().status_code == 204


def test_rate_limits_say_how_long_to_wait_and_impatient_calls_are_counted(lab, api):
    lab.github.faults.rate_limit(60)
    assert int(api.dispatch().headers["x-ratelimit-reset"]) > time.time() + 50
    lab.github.faults.rate_limit(60, secondary=True, status=429)
    assert 50 < int(api.dispatch().headers["retry-after"]) <= 60
    assert lab.github.calls_during_back_off == 0
    assert api.dispatch().status_code == 429
    assert lab.github.calls_during_back_off == 1


def test_an_outage_answers_in_html(lab, api):
    lab.github.faults.outage = True
    answer = api.dispatch()
    assert (answer.status_code, answer.text[:9]) == (503, "<!DOCTYPE")


def test_only_the_current_token_works(lab, api):
    token = lab.github.replace_token()
    assert api.get("/actions/runs").status_code == 401
    assert api.get("/actions/runs", headers={"Authorization": f"token {token}"}).ok


def test_a_renamed_repository_redirects(lab, api):
    lab.github.rename("acme/new-lab")
    answers = [api.dispatch(), api.get("/actions/runs")]
    assert [(answer.history[0].status_code, answer.status_code) for answer in answers] == [(307, 204), (301, 200)]


@pytest.mark.parametrize(
    ("fate", "answers", "conclusion", "left_reserved"),
    [
        (Fate.PASSES, [202, 409], "cancelled", False),
        (Fate.IGNORES_CANCEL, [202, 202], "cancelled", True),
        (Fate.UNCANCELLABLE, [202, 500], None, True),
    ],
)
def test_a_cancel_works_as_far_as_the_jobs_fate_allows(lab, api, fate, answers, conclusion, left_reserved):
    lab.jobs.script(Fate.HELD | fate)
    job = api.start()
    wait_until(lambda: job.testbed)
    assert [api.post(f"/actions/runs/{job.id}/{how}").status_code for how in ("cancel", "force-cancel")] == answers
    assert (job.conclusion, job.machine.reserved) == (conclusion, left_reserved)
