"""Finds the whole logs of a run's steps, and of health checks."""

from pathlib import Path

from hfr_celery.config.environment import Environment
from hfr_celery.errors import InputError

HEALTH_CHECK = "check"  # stands for the stage in the name of a health check's log


def results_folder(environment: Environment, execution_id: str) -> Path:
    """Where an attempt's logs and gathered files are kept."""
    return environment.state_dir / "runs" / execution_id


def log_path(environment: Environment, execution_id: str, stage: str) -> Path:
    return results_folder(environment, execution_id) / f"{stage}.log"


def whole_log(environment: Environment, execution_id: str, stage: str) -> Path:
    """The log's file, if this host has it."""
    if not (path := log_path(environment, execution_id, stage)).is_file():
        raise InputError(
            f"there is no {path} on this host. Either the steps have logged nothing, or the file has been removed, "
            "or their worker has another HFR_STATE_DIR"
        )
    return path
