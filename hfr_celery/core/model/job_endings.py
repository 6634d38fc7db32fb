"""What GitHub can tell of how a completed run's job ended, beyond its conclusion."""

from enum import StrEnum

from hfr_celery.core.model.records import Record


class Interruption(StrEnum):
    TIME_OUT = "time_out"
    CONCURRENCY = "concurrency"  # a newer run of its concurrency group took its place
    RUNNER_LOST = "runner_lost"


class JobEnding(Record):
    """Of the first job that did not succeed, or else of the longest."""

    job: str = ""  # empty: the run had none, as GitHub could not start it or it never left its concurrency group
    step: str = ""  # the first that did not succeed
    seconds: float | None = None
    interruption: Interruption | None = None
    annotated: bool = False  # its annotations could be read, so no `interruption` means that there was none
