"""One try at a run, and all that is known of it."""

from enum import StrEnum
from typing import Any

from msgspec import field

from hfr_celery.core.model.collection import Collection
from hfr_celery.core.model.job_endings import JobEnding
from hfr_celery.core.model.no_results import NoResult
from hfr_celery.core.model.records import Record, Stopwatch
from hfr_celery.core.model.specs import StageName
from hfr_celery.core.model.stays import Stay
from hfr_celery.core.model.verdicts import Verdict, worst


class WorkflowRun(Record):
    """A run as GitHub shows it. Until it has been read, only its id and address are known."""

    id: int
    html_url: str | None = None
    display_title: str | None = None
    status: str | None = None
    conclusion: str | None = None
    run_attempt: int | None = None
    created_at: str | None = None
    run_started_at: str | None = None
    updated_at: str | None = None

    @property
    def is_completed(self) -> bool:
        return self.status == "completed"


class StopKind(StrEnum):
    OPERATOR = "operator"
    WAITED_TOO_LONG = "waited_too_long"  # for a testbed; the re-run settings say whether it runs again
    TIME_LIMIT = "time_limit"
    SURPLUS = "surplus"  # another dispatch of the same run is followed instead
    MACHINE_LOST = "machine_lost"  # somebody else has taken its machine
    SHUTDOWN = "shutdown"  # of HFR, or of the worker that ran its steps


class Stop(Record):
    """A wish that an attempt should end, and how far GitHub has gone along with it."""

    kind: StopKind
    reason: str
    rerun: bool = False  # queue the run again, without using up a re-run
    forcing: bool = False  # a plain cancel has not worked
    asked_at: float | None = None  # when GitHub last answered the request
    accepted: bool = False  # GitHub took that request, which does not mean that the run has ended
    forbidden: bool = False  # GitHub answered that request with a 403
    answered_for: Stopwatch = field(default_factory=Stopwatch)  # how long the run has gone on since

    @property
    def is_for_good(self) -> bool:
        return not self.rerun and self.kind is not StopKind.WAITED_TOO_LONG


class Trouble(Record):
    """Requests about one attempt keep failing, although GitHub as a whole works."""

    since: float
    message: str


SPARING_CLEANUP, STOPPING_ALL = 1, 2  # values of `Stage.cancels`: the first spares NoStop steps


class Stage(Record):
    """One list of steps within an attempt: due, then under a worker's lease, then ended."""

    due_at: float
    worker: str = ""  # who has the lease; unique to one execution
    taken_at: float | None = None  # when that worker began it
    renewed_at: float = 0.0
    doubted_at: float | None = None  # when the lease was first found run out
    workers_lost: int = 0
    cancels: int = 0  # how hard its steps are to stop
    ended_at: float | None = None
    verdict: Verdict = Verdict.NOT_SET
    steps: list[tuple[str, Verdict]] = field(default_factory=list)
    published: dict[str, Any] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    log_file: str = ""


class AbsenceKind(StrEnum):
    MAY_BE_LOOKING = "may_be_looking"  # it left early, perhaps to try another machine
    MAY_BE_TESTING = "may_be_testing"  # its reservation may have vanished under it


class Absence(Record):
    """The job is off its machine, and may not have finished testing."""

    kind: AbsenceKind
    passed_over_since: float | None = None  # since when a machine that it could take has been free


class Attempt(Record):
    """One try at a run: at most one dispatch, and the steps around it."""

    hfr_id: str  # unique; the workflow shows it in its title
    started_at: float  # when it left the queue
    ended_at: float | None = None
    verdict: Verdict = Verdict.NOT_SET  # of how it ended; each stage has its own

    claim: str | None = None  # the machine whose lock it holds
    lost_claim: bool = False  # somebody took that machine first, so its job had to wait for another
    machine: str | None = None  # the machine on which it was last seen
    testbed: str = ""  # its node's name for that machine, or else for the claimed one
    reserves: bool = False  # the watcher is to make a real reservation of the claimed machine
    reserved_at: float | None = None  # when HFR's reservation of an assigned testbed was first in place
    queued_until: float | None = None  # when GitHub last showed that its job had not begun on that testbed
    stays: list[Stay] = field(default_factory=list)  # the last one is on `machine`
    running_since: float | None = None  # when HFR first knew it to be testing
    released_at: float | None = None  # when its job gave its last machine up
    absence: Absence | None = None
    waited: Stopwatch = field(default_factory=Stopwatch)  # for a testbed; counts toward max_waiting_time

    sent_at: float | None = None  # set before the dispatch leaves, so that it is never sent twice
    accepted: bool = False  # GitHub said that it has made a run
    id_input: str = ""  # the input that carried the hfr_id
    ref: str = ""  # the branch that it was dispatched at, if that stood in for the spec's
    name: str = ""  # where late inputs change the run's name
    late_inputs: dict[str, str] = field(default_factory=dict)  # as they were sent, with secrets masked
    unseen_for: Stopwatch = field(default_factory=Stopwatch)  # how long searches have not shown its run

    github: WorkflowRun | None = None  # None until its run's id is known
    etag: str = ""  # of the last read, so that an unchanged run costs no quota
    read_after: float = 0.0  # the next read waits for a tick later than this
    hurry_since: float | None = None  # since when its end has been awaited, so that it is read between ticks
    github_time_limit: float | None = None  # its workflow's, where the file could be read
    ending: JobEnding | None = None  # read for a run that did not succeed
    denials: int = 0  # reads in a row to which a working GitHub knew no such run
    trouble: Trouble | None = None  # set while requests about it fail
    is_dead: bool = False  # GitHub has reported it completed or deleted

    stop: Stop | None = None  # set once it is to be cancelled
    stages: dict[StageName, Stage] = field(default_factory=dict)  # those that have become due
    collection: Collection | None = None  # of its tests; set as it ends, where the plan collects them

    no_result: NoResult | None = None
    is_unassessed: bool = False  # it has ended, and whether it has a result is still to be decided
    is_doubtful: bool = False  # its failure counts as a result only for want of a usual time
    stays_assessed_until: float = 0.0  # the end of the last stay that was checked for being given back

    @property
    def has_result(self) -> bool:
        """It tested to its end, whether it passed or failed."""
        if self.ended_at is None or self.no_result or self.is_unassessed or self.verdict is Verdict.CANCEL:
            return False
        return self.github.is_completed if self.github else StageName.EXPERIMENT in self.stages

    @property
    def casts_doubt_on_machine(self) -> bool:
        """It had no result, perhaps through its machine, and nothing else has been blamed."""
        fault = self.no_result
        return bool(self.machine and fault and fault.cause.may_be_the_machine and not fault.is_excused)

    @property
    def is_cancelled(self) -> bool:
        """By the operator, whether or not it has ended yet."""
        return self.stop is not None and self.stop.kind is StopKind.OPERATOR

    @property
    def can_be_assessed(self) -> bool:
        return self.is_unassessed and not self.awaits_tests

    @property
    def unassessed_stays(self) -> list[Stay]:
        """Those that its job has followed with another."""
        return [stay for stay in self.stays[:-1] if (stay.until or 0.0) > self.stays_assessed_until]

    @property
    def needs_search(self) -> bool:
        """It was sent, and its run has to be found by title."""
        return self.sent_at is not None and self.github is None and self.ended_at is None

    @property
    def was_seen(self) -> bool:
        """GitHub has shown its run, and not only promised one."""
        return bool(self.github and self.github.status)

    @property
    def overall_verdict(self) -> Verdict:
        if not self.stages:
            return self.verdict
        return worst([self.verdict, *(stage.verdict for stage in self.stages.values())])

    @property
    def awaits_tests(self) -> bool:
        return self.collection is not None and self.collection.is_pending

    @property
    def open_stages(self) -> list[tuple[StageName, Stage]]:
        return [(name, stage) for name, stage in self.stages.items() if stage.ended_at is None]
