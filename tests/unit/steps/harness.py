"""Builds steps and runs them, for the unit and the integration tests."""

import psutil

from hfr_celery.config.settings import Settings
from hfr_celery.config.steps import Step
from hfr_celery.steps.engine import StepJob, execute


def step(task, *children, **config):
    return Step.model_validate({"Task": task, "Config": config, "Children": list(children)})


def say(text, **config):
    return step("Run.Message", Message=text, **config)


def capture(pattern, **config):
    """Publishes the first group of the previous step's last matching line as `found`."""
    return step("Run.PublishFromPreviousTaskLog", Pattern=pattern, Keys=[[1, "found"]], **config)


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Bench:
    """A job in `folder`, with its log."""

    def __init__(self, folder, params=None, settings=None, variables=None, cancel_at=None, **more):
        self.lines = []
        self._cancel_at = cancel_at  # a text in the log
        temp_folder = folder / "temp"
        temp_folder.mkdir(exist_ok=True)
        self.job = StepJob(
            variables={"ExecutionId": 42, "TempFolder": str(temp_folder), **(variables or {})},
            params=params or {},
            settings=Settings.model_validate(settings or {}),
            temp_folder=temp_folder,
            results_folder=folder / "results",
            known_hosts=folder / "state" / "known_hosts",
            log=self._take,
            **more,
        )

    def _take(self, line):
        self.lines.append(line)
        if self._cancel_at and self._cancel_at in line:
            self.job.cancel.set()

    @property
    def log(self):
        return "\n".join(self.lines)

    def run(self, *steps):
        return execute(steps, self.job)
