"""What is kept of a single step."""

from hfr_celery.core.model.records import Record
from hfr_celery.core.model.verdicts import Verdict


class FailedStep(Record):
    """A step, at any depth of flows, that ended with Fail or Error."""

    label: str  # with the labels of the flows around it
    task: str  # its type, such as Run.CliExecute
    verdict: Verdict
    log: list[str]  # its own last lines, masked
