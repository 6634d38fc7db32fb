"""What GitHub shows of a job: its run, its steps and its artifacts."""

import io
import time
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from hfr_celery.simulator.workflow import Workflow

Files = Mapping[str, bytes]  # by path


class Step(StrEnum):
    SET_UP = "Set up job"
    DOWNLOAD = "Download the build"
    RESERVE = "Reserve a testbed"
    TEST = "Test"


@dataclass
class Artifact:
    name: str
    archive: bytes
    expired: bool = False  # it is still listed, and its download answers 410


class Run:
    """Its `status` and `conclusion` may be set to anything."""

    def __init__(self, run_id: int, workflow: Workflow, ref: str, title: str) -> None:
        self.id = run_id
        self.workflow = workflow
        self.ref = ref
        self.title = title
        self.status = "completed"
        self.conclusion: str | None = "success"
        self.attempt = 1
        self.created_at = self.started_at = time.time()
        self.completed_at: float | None = self.created_at
        self.deleted = False
        self.has_job = True  # False while a concurrency group holds it back, and if GitHub could not start it
        self.on_runner_at: float | None = self.created_at
        self.step: Step | None = Step.TEST  # the one that it is at, or ended at
        self.annotation = ""  # what GitHub says of its end
        self.artifacts: list[Artifact] = []

    def delete(self) -> None:
        """GitHub denies the run from now on. A job that is still at work carries on."""
        self.deleted = True

    def upload(self, name: str, files: Files) -> Artifact:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        artifact = Artifact(name, packed.getvalue())
        self.artifacts.append(artifact)
        return artifact
