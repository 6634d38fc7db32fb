"""Choosing runs by criteria. Every command and route that selects runs goes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from hfr_celery.core.campaigns.gates import Standing, standing_of
from hfr_celery.core.findings.patterns import fits
from hfr_celery.core.model.campaigns import lacks_result
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.verdicts import Verdict

_NOT_PASSED = (Standing.PENDING, Standing.FAILED)


@dataclass(frozen=True)
class Selection:
    """Runs that meet every criterion that is given. In a pattern, * and ? are wild."""

    runs: Sequence[str] = ()  # numbers, hfr_ids, GitHub run ids or names, which the service looks up
    nodes: Sequence[str] = ()
    name: str | None = None  # a pattern
    verdicts: Sequence[Verdict] = ()
    states: Sequence[str] = ()  # of State, or of Exclusion
    inputs: Sequence[tuple[str, str]] = ()  # an input's key and a pattern; patterns for one key are alternatives
    testbeds: Sequence[str] = ()  # those on which the run is, or got its result
    gates: Sequence[str] = ()  # ids; selects the gates' own runs that have not passed
    no_result: bool = False  # finished runs whose last attempt did not test to its end
    campaign: str | None = None  # a name; without one, the campaigns under way, or else the last

    @property
    def criteria(self) -> set[str]:
        """The names of the fields that are given."""
        return {field.name for field in fields(self) if getattr(self, field.name) not in (field.default, [])}

    def matches(self, run: Run) -> bool:
        return (
            (not self.nodes or run.spec.node in self.nodes)
            and (not self.states or self._state_fits(run))
            and (not self.verdicts or self._verdict_fits(run))
            and (self.name is None or fits(run.name, self.name))
            and (not self.inputs or self._inputs_fit(run))
            and (not self.gates or (run.spec.gate in self.gates and standing_of(run) in _NOT_PASSED))
            and (not self.no_result or lacks_result(run))
            and (not self.testbeds or self._testbed_fits(run))
        )

    def _state_fits(self, run: Run) -> bool:
        counts_as_state = not run.excluded or run.current is not None
        return run.excluded in self.states or (counts_as_state and run.state in self.states)

    def _verdict_fits(self, run: Run) -> bool:
        """As the campaign counts them. The steps of an unfinished run may have a verdict already."""
        return run.state is State.FINISHED and run.verdict in self.verdicts and not run.excluded

    def _inputs_fit(self, run: Run) -> bool:
        attempt = run.deciding_attempt
        inputs = run.spec.inputs | attempt.late_inputs if attempt else run.spec.inputs
        fitting = {key for key, pattern in self.inputs if key in inputs and fits(inputs[key], pattern)}
        return all(key in fitting for key, _ in self.inputs)

    def _testbed_fits(self, run: Run) -> bool:
        attempt = run.deciding_attempt
        return attempt is not None and attempt.testbed in self.testbeds


def input_criterion(written: str) -> tuple[str, str]:
    key, is_split, pattern = written.partition("=")
    if not (key and is_split):
        raise ValueError(f"write '{written}' as KEY=PATTERN, such as suite_gen_params='*soak*'")
    return key, pattern
