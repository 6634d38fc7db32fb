"""Why an attempt has no result: it did not test to its end, so its failure says nothing about the build."""

from enum import StrEnum

from hfr_celery.core.model.records import Record


class Cause(StrEnum):
    NO_TESTBED = "no_testbed"  # it failed without reaching one
    TOO_QUICK = "too_quick"  # it failed in a small part of its usual time
    RUNNER_LOST = "runner_lost"  # GitHub lost touch with its job before that had left its testbed
    NOT_STARTED = "not_started"  # GitHub reported a startup_failure
    REFUSED = "refused"  # GitHub did not take its inputs
    DISPLACED = "displaced"  # a newer run of its concurrency group cancelled it
    NO_TESTS = "no_tests"  # its tests are collected, and it left none
    TIMED_OUT = "timed_out"
    MACHINE_LOST = "machine_lost"  # its reservation was removed or taken

    @property
    def may_pass(self) -> bool:
        """Another try may fare better. A run that has timed out would only take a machine for as long again."""
        return self is not Cause.TIMED_OUT

    @property
    def may_be_the_machine(self) -> bool:
        return self in (Cause.TOO_QUICK, Cause.NO_TESTS)


class NoResult(Record):
    cause: Cause
    reason: str  # the cause in words, with the job and step that GitHub names
    is_excused: bool = False  # a bad machine or a wider fault is to blame, so it uses up no re-run
