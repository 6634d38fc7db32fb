"""What goes into one execution of a list of steps, and what comes out."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hfr_celery.config.logins import Login
from hfr_celery.config.settings import Settings
from hfr_celery.core.model.host_keys import Pins
from hfr_celery.core.model.steps import FailedStep
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.steps.lease import Lease


@dataclass(frozen=True, kw_only=True)
class StepJob:
    variables: Mapping[str, object]
    params: Mapping[str, object] = field(default_factory=dict, repr=False)
    published: Mapping[str, object] = field(default_factory=dict, repr=False)
    settings: Settings
    temp_folder: Path  # the caller creates and removes it
    results_folder: Path  # gathered files are copied here; created when first needed
    host_keys: Callable[[], Pins | None] = lambda: None  # where host keys are pinned; None if there is no Redis
    known_hosts: Path  # where they are pinned otherwise
    testbed_login: Login | None = None
    cancel: threading.Event = field(default_factory=threading.Event)  # stops the steps without NoStop
    kill: threading.Event = field(default_factory=threading.Event)  # stops those with NoStop; set `cancel` too
    lease: Lease = field(default_factory=Lease)  # when it lapses, every step stops
    log: Callable[[str], None]  # gets finished, masked lines, one at a time
    on_failure: Callable[[FailedStep], None] = lambda _: None  # is told of each step that fails
    keep_tests: Callable[[Path], None] = lambda _: None  # gets each file of tests that a step has written
    secrets: Collection[str] = field(default=(), repr=False)  # more values to mask

    def check_lease(self) -> None:
        if self.lease.has_lapsed:
            self.cancel.set()
            self.kill.set()


@dataclass(frozen=True)
class StepsOutcome:
    verdict: Verdict
    aborted: bool
    published: dict[str, object] = field(repr=False)  # not masked: later steps need the real values
    secrets: frozenset[str] = field(repr=False)  # all that the steps were given or have learned
    messages: list[str]
    files: list[Path]
    steps: list[tuple[str, Verdict]]  # each top-level step that ran, by label
