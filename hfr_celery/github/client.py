"""The calls that HFR makes."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from hfr_celery.config.environment import Environment
from hfr_celery.core.model.attempts import WorkflowRun
from hfr_celery.core.model.job_endings import JobEnding
from hfr_celery.github.endings import read_ending
from hfr_celery.github.errors import RefusedError, UnavailableError
from hfr_celery.github.in_progress import InProgress
from hfr_celery.github.run_list import ListPage, RunList
from hfr_celery.github.tokens import tokens_for
from hfr_celery.github.transport import Transport, decoded, server_time

_SEARCH_MARGIN = 60  # seconds searched before a dispatch, as a list is only roughly in order


class WorkflowInfo(msgspec.Struct):
    path: str
    name: str = ""
    state: str = "active"


class _Repository(msgspec.Struct):
    default_branch: str


class _Dispatched(msgspec.Struct):
    workflow_run_id: int
    html_url: str | None = None


class RunAnswer(NamedTuple):
    run: WorkflowRun | None  # None: unchanged since the ETag
    etag: str


class Listed(NamedTuple):
    run: WorkflowRun
    age: float  # by GitHub's clock, when the list was asked for


class GitHub:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.run_list = RunList(transport)
        self._request = transport.request
        self.in_progress = InProgress(transport)

    def default_branch(self) -> str:
        return decoded(self._request("GET", ""), _Repository).default_branch

    def workflow(self, file: str) -> WorkflowInfo:
        return decoded(self._request("GET", f"/actions/workflows/{quote(file, safe='')}"), WorkflowInfo)

    def file_content(self, path: str, ref: str) -> bytes:
        raw = {"Accept": "application/vnd.github.raw+json"}
        reply = self._request("GET", f"/contents/{quote(path)}", raw, params={"ref": ref})
        if reply.headers.get("Content-Type", "").startswith("text/html"):
            raise UnavailableError("a web page came back in place of a file")
        return reply.content

    def dispatch(self, file: str, ref: str, inputs: Mapping[str, str], *, ask_for_id: bool) -> WorkflowRun | None:
        """The new run, if the server tells which it is."""
        body: dict[str, Any] = {"ref": ref, "inputs": inputs} | ({"return_run_details": True} if ask_for_id else {})
        reply = self._request("POST", f"/actions/workflows/{quote(file, safe='')}/dispatches", json=body)
        if reply.status_code == 204:
            return None
        made = decoded(reply, _Dispatched)
        return WorkflowRun(made.workflow_run_id, made.html_url)

    def read_run(self, github_id: int, etag: str = "") -> RunAnswer:
        reply = self._request("GET", f"/actions/runs/{github_id}", {"If-None-Match": etag} if etag else None)
        if reply.status_code == 304:
            return RunAnswer(None, etag)
        return RunAnswer(decoded(reply, WorkflowRun), reply.headers.get("ETag", ""))

    def ending_of(self, github_id: int) -> JobEnding:
        """How a completed run ended. It takes one request, and a second if a job did not succeed."""
        return read_ending(self.transport, github_id)

    def cancel(self, github_id: int, *, force: bool) -> bool:
        """Whether GitHub took the request. It does not for a run that is over, or not yet properly queued.

        Raises a RefusedError if the token may not cancel.
        """
        try:
            self._request("POST", f"/actions/runs/{github_id}/{'force-cancel' if force else 'cancel'}")
        except RefusedError as error:
            if error.status == 403:
                raise
            return False
        return True

    def runs_of_last(self, seconds: float) -> Iterator[Listed]:
        """Newest first, and somewhat further back.

        The list is the repository's whole, unfiltered one: filtered lists come from an index that can be days late.
        """
        try:
            yield from self._list(seconds, per_page=100)
        except UnavailableError:  # a large page can take GitHub longer than it allows itself
            yield from self._list(seconds, per_page=20)

    def _list(self, seconds: float, per_page: int) -> Iterator[Listed]:
        asked_at = None
        for reply in self.transport.pages("/actions/runs", per_page):
            asked_at = asked_at or server_time(reply)
            listed = [Listed(run, asked_at - _created(run)) for run in decoded(reply, ListPage).workflow_runs]
            yield from listed
            if not listed or listed[-1].age > seconds + _SEARCH_MARGIN:
                return

    def probe(self) -> None:
        """Raises unless the repository's runs can be read."""
        decoded(self._request("GET", "/actions/runs", params={"per_page": 1}), ListPage)


def connect(environment: Environment, before_request: Callable[[], None] = lambda: None) -> GitHub:
    return GitHub(Transport(environment.repository_url, tokens_for(environment, before_request), before_request))


def _created(run: WorkflowRun) -> float:
    return datetime.fromisoformat(run.created_at).timestamp() if run.created_at else float("inf")
