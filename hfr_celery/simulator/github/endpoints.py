"""What each endpoint answers, once a request has been let in."""

import asyncio
import base64
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hfr_celery.simulator.github.faults import ApiError, Faults
from hfr_celery.simulator.github.listing import matching, paginate
from hfr_celery.simulator.github.showing import ARTIFACTS_PER_RUN, JOB_ID_OFFSET, REPOSITORY_ID, Shapes, Shown
from hfr_celery.simulator.github.storage import Storage
from hfr_celery.simulator.job import Job
from hfr_celery.simulator.jobs import Jobs
from hfr_celery.simulator.run import Run
from hfr_celery.simulator.scenario import Fate
from hfr_celery.simulator.workflow import Workflow

_FORBIDDEN = "Resource not accessible by personal access token"

Endpoint = Callable[[Request], Awaitable[Response]]


class _Dispatch(BaseModel, extra="forbid"):
    ref: str
    inputs: dict[str, Any] = {}
    return_run_details: bool = False


class Endpoints:
    def __init__(
        self, jobs: Jobs, workflows: Mapping[str, Workflow], faults: Faults, storage: Storage, repo: Callable[[], str]
    ) -> None:
        self._jobs = jobs
        self._workflows = workflows
        self._faults = faults
        self._storage = storage
        self._repo = repo

    def routes(self) -> list[tuple[str, str, Endpoint]]:
        """Method, path below the repository, and endpoint."""
        return [
            ("GET", "", self._get_repository),
            ("GET", "/actions/runs", self._list_runs),
            ("GET", "/actions/runs/{run:int}", self._get_run),
            ("GET", "/actions/runs/{run:int}/jobs", self._list_jobs),
            ("GET", "/actions/runs/{run:int}/artifacts", self._list_artifacts),
            ("GET", "/actions/artifacts/{artifact:int}/zip", self._download_artifact),
            ("GET", "/check-runs/{job:int}/annotations", self._list_annotations),
            ("POST", "/actions/runs/{run:int}/cancel", self._cancel),
            ("POST", "/actions/runs/{run:int}/force-cancel", self._cancel),
            ("GET", "/actions/workflows", self._list_workflows),
            ("GET", "/actions/workflows/{workflow}", self._get_workflow),
            ("GET", "/actions/workflows/{workflow}/runs", self._list_runs),
            ("POST", "/actions/workflows/{workflow}/dispatches", self._dispatch),
            ("GET", "/contents/.github/workflows/{workflow}", self._get_file),
        ]

    async def _get_repository(self, request: Request) -> Response:
        default_branch = next(iter(next(iter(self._workflows.values())).refs), "master")
        return JSONResponse(self._shapes(request).repository(default_branch))

    async def _dispatch(self, request: Request) -> Response:
        workflow = self._workflow(request)
        asked = self._read_dispatch(await request.body())
        if objection := workflow.objection(asked.ref, asked.inputs):
            raise ApiError(422, objection)
        failure = self._faults.dispatch_failures.popleft() if self._faults.dispatch_failures else None
        if not failure or failure.makes_run:
            job = self._jobs.dispatch(workflow, asked.ref, {name: str(value) for name, value in asked.inputs.items()})
            if hook := self._faults.after_dispatch:
                await asyncio.to_thread(hook, job)
        if failure:
            raise ApiError(failure.status, failure.message)
        if not asked.return_run_details:
            return Response(status_code=204)
        shown = self._show_run(job, request)
        return JSONResponse({"workflow_run_id": job.id, "run_url": shown["url"], "html_url": shown["html_url"]})

    def _read_dispatch(self, body: bytes) -> _Dispatch:
        try:
            asked = _Dispatch.model_validate_json(body)
        except ValidationError as error:
            raise ApiError(422, f"Invalid request.\n\n{error}") from None
        if self._faults.old_enterprise_server and "return_run_details" in asked.model_fields_set:
            raise ApiError(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.')
        return asked

    async def _get_run(self, request: Request) -> Response:
        return JSONResponse(self._show_run(self._run(request), request))

    async def _list_runs(self, request: Request) -> Response:
        workflow = self._workflow(request) if "workflow" in request.path_params else None
        newest_first = reversed(self._jobs.runs.values())
        listed = (run for run in newest_first if not run.deleted and (workflow is None or run.workflow is workflow))
        runs = matching(listed, request.query_params, self._faults.filtered_list_lag)
        page, links = paginate(runs, request.query_params, url_by_repository_id(request))
        shown = [self._show_run(run, request) for run in page]
        return JSONResponse({"total_count": len(runs), "workflow_runs": shown}, headers=links)

    async def _list_jobs(self, request: Request) -> Response:
        run = self._run(request)
        return _page(request, "jobs", [self._shapes(request).job(run)] if run.has_job else [])

    async def _list_annotations(self, request: Request) -> Response:
        if not self._faults.checks_readable:
            raise ApiError(403, _FORBIDDEN)
        run = self._run_by_id(request.path_params["job"] - JOB_ID_OFFSET)
        return JSONResponse(self._shapes(request).annotations(run))

    async def _list_artifacts(self, request: Request) -> Response:
        run, name = self._run(request), request.query_params.get("name")
        listed = [index for index, artifact in enumerate(run.artifacts) if name in (None, artifact.name)]
        return _page(request, "artifacts", [self._shapes(request).artifact(run, index) for index in listed])

    async def _download_artifact(self, request: Request) -> Response:
        run_id, index = divmod(request.path_params["artifact"], ARTIFACTS_PER_RUN)
        artifacts = self._run_by_id(run_id).artifacts
        if index >= len(artifacts):
            raise ApiError(404, "Not Found")
        if artifacts[index].expired:
            raise ApiError(410, "Artifact has expired")
        return Response(status_code=302, headers={"location": self._storage.link(artifacts[index].archive)})

    async def _cancel(self, request: Request) -> Response:
        if not self._faults.cancels_allowed:
            raise ApiError(403, _FORBIDDEN)
        run, force = self._run(request), request.url.path.endswith("/force-cancel")
        if not isinstance(run, Job) or run.status == "completed":
            raise ApiError(409, "Cannot cancel a workflow run that is completed.")
        run.cancel(force=force)
        if Fate.UNCANCELLABLE in run.fate and run.status == "queued":
            raise ApiError(409, "Cannot cancel a workflow run that has not been queued yet.")
        if Fate.UNCANCELLABLE in run.fate and force:
            raise ApiError(500, "Failed to cancel workflow run")
        return JSONResponse({}, 202)

    async def _list_workflows(self, request: Request) -> Response:
        return _page(request, "workflows", [self._shapes(request).workflow(each) for each in self._workflows.values()])

    async def _get_workflow(self, request: Request) -> Response:
        return JSONResponse(self._shapes(request).workflow(self._workflow(request)))

    async def _get_file(self, request: Request) -> Response:
        workflow = self._workflow(request)
        if not workflow.readable:
            raise ApiError(403, _FORBIDDEN)
        if (ref := request.query_params.get("ref")) and ref not in workflow.refs:
            raise ApiError(404, f"No commit found for the ref {ref}")
        content = workflow.text().encode()
        if ".raw" in request.headers.get("accept", ""):
            return Response(content, media_type="application/vnd.github.raw+json")
        encoded = {"encoding": "base64", "size": len(content), "content": base64.encodebytes(content).decode()}
        return JSONResponse({"type": "file", "name": workflow.file, "path": workflow.path, **encoded})

    def _workflow(self, request: Request) -> Workflow:
        for workflow in self._workflows.values():
            if request.path_params["workflow"] in (workflow.file, str(workflow.id)):
                return workflow
        raise ApiError(404, "Not Found")

    def _run(self, request: Request) -> Run:
        return self._run_by_id(request.path_params["run"])

    def _run_by_id(self, run_id: int) -> Run:
        run = self._jobs.runs.get(run_id)
        if run is None or run.deleted or _age(run) < self._faults.fresh_id_unknown_for:
            raise ApiError(404, "Not Found")
        return run

    def _show_run(self, run: Run, request: Request) -> Shown:
        title = run.workflow.name if _age(run) < self._faults.title_delay else run.title
        return self._shapes(request).run(run, title)

    def _shapes(self, request: Request) -> Shapes:
        web_root = f"{request.url.scheme}://{request.url.netloc}"
        return Shapes(web_root, web_root + request.scope["root_path"], self._repo())


def _page(request: Request, name: str, items: Sequence[Shown]) -> Response:
    page, links = paginate(items, request.query_params, url_by_repository_id(request))
    return JSONResponse({"total_count": len(items), name: page}, headers=links)


def url_by_repository_id(request: Request) -> URL:
    """The request's address in the form that survives a rename, which GitHub uses in links and redirects."""
    path = re.sub(r"/repos/[^/]+/[^/]+", f"/repositories/{REPOSITORY_ID}", request.url.path, count=1)
    return request.url.replace(path=path)


def _age(run: Run) -> float:
    return time.time() - run.created_at
