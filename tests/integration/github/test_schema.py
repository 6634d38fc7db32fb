"""HFR's requests and the simulator's answers, held against GitHub's published schema.

githubkit is generated from that schema. For each call of HFR's, its counterpart there shows the request that GitHub
expects, and gives the model that the answer must fit.
"""

import json
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from pydantic import BaseModel, TypeAdapter, ValidationError

from hfr_celery.simulator import Fate
from tests.sites import inputs
from tests.waiting import wait_until

REPO = {"owner": "acme", "repo": "lab"}
PAGE = {"per_page": 100, "page": 1}


@pytest.fixture
def exchanges(monkeypatch):
    """The replies that HFR has had, each with its request."""
    seen, send = [], requests.Session.send
    monkeypatch.setattr(requests.Session, "send", lambda *a, **k: seen.append(send(*a, **k)) or seen[-1])
    return seen


@pytest.fixture
def check(exchanges):
    import githubkit
    import httpx

    def answer(expected):
        reply = exchanges.pop(0)
        sent, url = reply.request, urlsplit(reply.request.url)
        assert (sent.method, url.path) == (expected.method, expected.url.path)
        assert dict(parse_qsl(url.query)) == dict(expected.url.params)
        assert json.loads(sent.body or "null") == json.loads(expected.content or "null")
        return httpx.Response(reply.status_code, content=reply.content)

    kit = githubkit.GitHub("unused", transport=httpx.MockTransport(answer), http_cache=False, auto_retry=False)
    yield SimpleNamespace(rest=kit.rest("2022-11-28"))
    assert not exchanges, "a request has no counterpart"


def assert_fits(response, model=None):
    """Fields may be left out, but each one that is there must be in the schema, with its type and a valid value."""
    model = model or response._data_model
    try:
        TypeAdapter(model).validate_json(response.content)
    except ValidationError as error:
        assert [fault for fault in error.errors() if fault["type"] != "missing"] == []  # noqa: PT017
    assert not set(unknown_keys(response.json(), model))


def unknown_keys(value, kind):
    if isinstance(value, list):
        for item in value:
            yield from unknown_keys(item, kind)
    elif isinstance(value, dict):
        fields = {field.alias or name: field for model in models_in(kind) for name, field in model.model_fields.items()}
        for key, inner in value.items():
            yield from unknown_keys(inner, fields[key].annotation) if key in fields else [key]


def models_in(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        yield kind
    for inner in getattr(kind, "__args__", ()):
        yield from models_in(inner)


def test_every_call_and_answer_is_as_github_describes_it(make_lab, make_client, check):
    from githubkit_schemas.v2022_11_28 import models

    lab = make_lab()
    app = lab.github.install_app()
    client, rest, perf = make_client(**app.environment), check.rest, {**REPO, "workflow_id": "perf.yml"}

    client.default_branch()
    installation = rest.apps.get_repo_installation(**REPO)
    assert_fits(installation)
    assert_fits(rest.apps.create_installation_access_token(installation.json()["id"], data={}))
    assert_fits(rest.repos.get(**REPO))

    client.file_content(client.workflow("perf.yml").path, "master")
    assert_fits(rest.actions.get_workflow(**perf))
    rest.repos.get_content(**REPO, path=".github/workflows/perf.yml", ref="master")

    client.dispatch("perf.yml", "master", inputs(), ask_for_id=False)
    rest.actions.create_workflow_dispatch(**perf, ref="master", inputs=inputs())
    lab.jobs.fate = Fate.TIMES_OUT
    made = client.dispatch("perf.yml", "master", inputs(), ask_for_id=True)
    details = rest.actions.create_workflow_dispatch(**perf, ref="master", inputs=inputs(), return_run_details=True)
    assert_fits(details, models.WorkflowDispatchResponse)
    wait_until(lambda: lab.jobs[1].conclusion)

    client.read_run(made.id)
    assert_fits(rest.actions.get_workflow_run(**REPO, run_id=made.id))
    list(client.runs_of_last(60))
    assert_fits(rest.actions.list_workflow_runs_for_repo(**REPO, **PAGE))

    client.ending_of(made.id)
    jobs = rest.actions.list_jobs_for_workflow_run(**REPO, run_id=made.id, **PAGE)
    assert_fits(jobs)
    assert_fits(rest.checks.list_annotations(**REPO, check_run_id=jobs.parsed_data.jobs[0].id, **PAGE))

    lab.jobs[1].upload("junit", {"junit.xml": b"<testsuites/>"})
    next(client.transport.pages(f"/actions/runs/{made.id}/artifacts"))
    assert_fits(rest.actions.list_workflow_run_artifacts(**REPO, run_id=made.id, **PAGE))

    lab.jobs[0].fate |= Fate.IGNORES_CANCEL
    client.cancel(lab.jobs[0].id, force=False)
    assert_fits(rest.actions.cancel_workflow_run(**REPO, run_id=lab.jobs[0].id))
    client.cancel(lab.jobs[0].id, force=True)
    assert_fits(rest.actions.force_cancel_workflow_run(**REPO, run_id=lab.jobs[0].id))


@pytest.mark.parametrize("wrong", [{"state": "on"}, {"id": "perf"}, {"enabled": True}])
def test_an_answer_that_departs_from_the_schema_is_noticed(make_lab, make_client, check, exchanges, wrong):
    make_lab()
    make_client().workflow("perf.yml")
    exchanges[0]._content = json.dumps(exchanges[0].json() | wrong).encode()
    with pytest.raises(AssertionError):
        assert_fits(check.rest.actions.get_workflow(**REPO, workflow_id="perf.yml"))
