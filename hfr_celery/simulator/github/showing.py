"""The lab's records in the shapes of GitHub's answers."""

import time
from dataclasses import dataclass

from hfr_celery.simulator.run import Run, Step
from hfr_celery.simulator.workflow import JOB_NAME, Workflow

REPOSITORY_ID = 4242
# The ids of a run's job and artifacts are made from the run's, and never equal it.
JOB_ID_OFFSET = 40_000_000_000
ARTIFACTS_PER_RUN = 1000

Shown = dict[str, object]
_COMMIT = "5" * 40


@dataclass(frozen=True)
class Shapes:
    web_root: str
    api_root: str
    repo: str

    @property
    def _api(self) -> str:
        return f"{self.api_root}/repos/{self.repo}"

    @property
    def _web(self) -> str:
        return f"{self.web_root}/{self.repo}"

    def repository(self, default_branch: str) -> Shown:
        return {"id": REPOSITORY_ID, "full_name": self.repo, "default_branch": default_branch}

    def workflow(self, workflow: Workflow) -> Shown:
        return {
            "id": workflow.id,
            "name": workflow.name,
            "path": workflow.path,
            "state": "active" if workflow.enabled else "disabled_manually",
        }

    def run(self, run: Run, title: str) -> Shown:
        return {
            "id": run.id,
            "name": title,
            "display_title": title,
            "status": run.status,
            "conclusion": run.conclusion,
            "event": "workflow_dispatch",
            "workflow_id": run.workflow.id,
            "path": run.workflow.path,
            "head_branch": run.ref,
            "run_attempt": run.attempt,
            "created_at": timestamp(run.created_at),
            "run_started_at": timestamp(run.started_at),
            "updated_at": timestamp(run.completed_at or run.started_at),
            "url": f"{self._api}/actions/runs/{run.id}",
            "html_url": f"{self._web}/actions/runs/{run.id}",
        }

    def job(self, run: Run) -> Shown:
        job_id = run.id + JOB_ID_OFFSET
        runner = "lab-runner" if run.on_runner_at else None
        return {
            "id": job_id,
            "node_id": f"CR_{job_id}",
            "run_id": run.id,
            "run_attempt": run.attempt,
            "name": JOB_NAME,
            "workflow_name": run.title,
            "head_branch": run.ref,
            "head_sha": _COMMIT,
            "status": run.status,
            "conclusion": run.conclusion,
            "created_at": timestamp(run.started_at),
            "started_at": timestamp(run.on_runner_at or run.started_at),
            "completed_at": timestamp(run.completed_at) if run.completed_at else None,
            "steps": _steps(run),
            "labels": ["self-hosted"],
            **dict.fromkeys(("runner_name", "runner_group_name"), runner),
            **dict.fromkeys(("runner_id", "runner_group_id"), 1 if runner else None),
            "url": f"{self._api}/actions/jobs/{job_id}",
            "run_url": f"{self._api}/actions/runs/{run.id}",
            "check_run_url": f"{self._api}/check-runs/{job_id}",
            "html_url": f"{self._web}/actions/runs/{run.id}/job/{job_id}",
        }

    def annotations(self, run: Run) -> list[Shown]:
        usual = {"failure": "Process completed with exit code 1.", "cancelled": "The operation was canceled."}
        message = run.annotation or usual.get(run.conclusion or "")
        place = {"path": ".github", "start_line": 1, "end_line": 1, "start_column": None, "end_column": None}
        rest = {"title": "", "raw_details": "", "blob_href": f"{self._web}/blob/{_COMMIT}/.github"}
        return [{**place, "annotation_level": "failure", "message": message, **rest}] if message else []

    def artifact(self, run: Run, index: int) -> Shown:
        artifact, artifact_id = run.artifacts[index], run.id * ARTIFACTS_PER_RUN + index
        return {
            "id": artifact_id,
            "node_id": f"A_{artifact_id}",
            "name": artifact.name,
            "size_in_bytes": len(artifact.archive),
            "expired": artifact.expired,
            **dict.fromkeys(("created_at", "updated_at"), timestamp(run.completed_at or run.started_at)),
            "expires_at": timestamp(run.started_at + 90 * 86_400),
            "url": f"{self._api}/actions/artifacts/{artifact_id}",
            "archive_download_url": f"{self._api}/actions/artifacts/{artifact_id}/zip",
        }


def _steps(run: Run) -> list[Shown]:
    if run.step is None:
        return []
    steps = [step for step in Step if step is not Step.RESERVE or not run.workflow.testbed_input or step is run.step]
    at = steps.index(run.step)
    current = ("completed", run.conclusion) if run.conclusion else ("in_progress", None)
    later = ("completed", "skipped") if run.conclusion else ("queued", None)
    states = [("completed", "success")] * at + [current] + [later] * (len(steps) - at - 1)
    return [
        {"number": number, "name": step, "status": status, "conclusion": conclusion}
        for number, (step, (status, conclusion)) in enumerate(zip(steps, states, strict=True), 1)
    ]


def timestamp(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
