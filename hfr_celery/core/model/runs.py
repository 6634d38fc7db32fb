"""A run, and the attempts at it."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from msgspec import field

from hfr_celery.core.model.collection import Collection, Counts, Sources
from hfr_celery.core.model.job_endings import JobEnding
from hfr_celery.core.model.no_results import NoResult
from hfr_celery.core.model.records import Record, Stopwatch
from hfr_celery.core.model.stays import Stay
from hfr_celery.core.model.verdicts import Verdict, worst
from hfr_celery.core.model.wishes import Wish

EXPERIMENTS = ""  # the workflow_ref of runs that need no GitHub
_PLACES = 2**40


class State(StrEnum):
    QUEUED = "queued"
    STARTED = "started"
    RUNNING = "running"
    CANCELED = "canceled"
    FINISHED = "finished"


class Conclusion(StrEnum):
    SUCCESS = "success"  # followed to its end, whatever the tests did
    CANCELLED = "cancelled"
    GHA_FAILURE = "gha_failure"


class Exclusion(StrEnum):
    """Why a run is on record only, and counts in no verdict or report."""

    WITHDRAWN = "withdrawn"  # the plan no longer asks for it, and it has no result
    SUPERSEDED = "superseded"  # its result is for a value that the plan no longer has


class StageName(StrEnum):
    BEFORE = "before"
    EXPERIMENT = "experiment"
    AFTER = "after"


class Program(Record):
    """What a plan entry needs at run time besides its inputs. Stored once for all of the entry's runs."""

    steps: dict[StageName, list[Any]] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    application: str | None = None
    reservation_time: float | None = None  # minutes
    time_limit: float | None = None  # seconds, for an experiment
    name_template: str = ""
    secret_inputs: dict[str, str] = field(default_factory=dict)  # by the variables that stand in for them


class Spec(Record):
    """What the plan asks for."""

    node: str
    name: str
    workflow: str = ""  # empty for an experiment
    ref: str = ""
    inputs: dict[str, str] = field(default_factory=dict)  # expanded as far as the plan allows
    late_inputs: dict[str, str] = field(default_factory=dict)  # templates of those that are expanded at dispatch
    per_repeat_inputs: tuple[str, ...] = ()  # those that differ between repeats of one job
    named_inputs: tuple[str, ...] = ()  # those that its name shows
    id_input: str = ""  # empty: whichever the workflow declares
    program: str = ""  # a Program's digest
    stages: tuple[StageName, ...] = ()
    results: Sources | None = None  # where its tests are collected from
    repeat: int = 0
    estimate: float | None = None  # seconds
    timeout: float | None = None  # seconds for which it may test, and for which each of its stages may last
    param_inputs: dict[str, str] = field(default_factory=dict)  # templates of the inputs that use a parameter
    recipe: str = ""  # a digest of its steps and of the parameters that they use
    gate: str = ""  # its entry's id, if another entry needs that
    needs: tuple[str, ...] = ()  # the gates that must be open before it starts
    testbed_input: str = ""  # the input that names the testbed which HFR has reserved; empty if its job picks one
    wish: Wish | None = None  # the testbeds that its entry asks for or avoids

    @property
    def is_placed(self) -> bool:
        """HFR picks and reserves its machine."""
        return self.is_experiment or bool(self.testbed_input)

    @property
    def is_experiment(self) -> bool:
        return not self.workflow

    @property
    def workflow_ref(self) -> str:
        """Where it is dispatched. Runs with one workflow_ref are paused together."""
        return f"{self.workflow}@{self.ref}" if self.workflow else EXPERIMENTS

    @property
    def program_digest(self) -> str:
        """Without the random end that the key of a program with secrets has."""
        return self.program.partition(".")[0]

    @property
    def route_key(self) -> str:
        return f"{self.workflow_ref} {self.id_input}"

    @property
    def work(self) -> str:
        """The workflow, which a plan may name with or without its file's ending; or the experiment."""
        return self.workflow.removesuffix(".yml").removesuffix(".yaml") or self.name

    @property
    def job_inputs(self) -> dict[str, str]:
        """Those that all repeats share."""
        return {key: value for key, value in self.inputs.items() if key not in self.per_repeat_inputs}

    @property
    def job_identity(self) -> tuple[Any, ...]:
        """Equal for the repeats of one job."""
        return (self.node, self.work, self.ref, *sorted(self.job_inputs.items()))

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal for two runs that do the same work."""
        return (self.node, self.work, self.ref, *sorted(self.inputs.items()))


class Route(Record):
    """How a workflow is dispatched."""

    file: str
    id_input: str
    first_title: str = ""  # what its runs show until GitHub has filled in their run-name
    time_limit: float | None = None  # seconds after which GitHub ends its job; None if unknown
    ref: str = ""  # the branch to use where the plan named none and its default is missing
    booleans: tuple[str, ...] = ()  # the inputs of that type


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
    MACHINE_LOST = "machine_lost"  # somebody else took its assigned testbed before its job began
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


class Stage(Record):
    """One list of steps within an attempt: due, then under a worker's lease, then ended."""

    due_at: float
    worker: str = ""  # who has the lease; unique to one execution
    taken_at: float | None = None  # when that worker began it
    renewed_at: float = 0.0
    doubted_at: float | None = None  # when the lease was first found run out
    workers_lost: int = 0
    cancels: int = 0  # 1 spares NoStop steps; 2 or more does not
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
        return worst([self.verdict, *(stage.verdict for stage in self.stages.values())])

    @property
    def awaits_tests(self) -> bool:
        return self.collection is not None and self.collection.is_pending

    @property
    def open_stages(self) -> list[tuple[StageName, Stage]]:
        return [(name, stage) for name, stage in self.stages.items() if stage.ended_at is None]


class Event(Record, array_like=True):
    """An entry of a run's history. `source` and `target` are equal when the state did not change."""

    at: float
    source: State | None
    target: State
    reason: str
    hfr_id: str = ""


class EarlierResult(Record):
    """What a run had before it was retried."""

    hfr_id: str
    conclusion: Conclusion


def urgency_of(rank: float) -> float:
    """The part of a rank that campaigns do not take turns over: the priority, or the time of `hfr prio --first`."""
    return rank if rank < 0 else rank // (2 * _PLACES)


class Run(Record):
    number: int
    spec: Spec
    prio: int
    state: State = State.QUEUED
    at_front: bool = False  # of its priority
    paused: bool = False
    dropped: bool = False  # cancelled while queued, so no attempt stands for it but an `earlier` one
    conclusion: Conclusion | None = None
    nr_of_runs: int = 0  # attempts that have ended
    re_runs: int = 0  # those that count against nr_of_re_runs
    attempts: list[Attempt] = field(default_factory=list)
    strays: list[Attempt] = field(default_factory=list)  # dispatches taken for lost, which may yet turn up
    history: list[Event] = field(default_factory=list)
    campaign: str = ""  # its name
    excluded: Exclusion | None = None
    put_first_at: float | None = None  # it goes before every priority, and before runs that were put first earlier
    earlier: EarlierResult | None = None  # stands again if the retry is cancelled while queued
    retry_wish: Wish | None = None  # what its last retry asked for, in place of its entry's wish

    @property
    def wish(self) -> Wish | None:
        """None if its job picks its own testbed."""
        if not self.spec.is_placed:
            return None
        failed_on = {attempt.testbed for attempt in self.attempts if attempt.casts_doubt_on_machine}
        return (self.retry_wish or self.spec.wish or Wish())._replace(failed_on=tuple(sorted(failed_on)))

    @property
    def rank(self) -> int:
        """Its place in the queue; the lowest goes first."""
        if self.put_first_at is not None:
            return -1 - round(self.put_first_at * 1000)
        return (2 * self.prio + (not self.at_front)) * _PLACES + self.number

    @property
    def current(self) -> Attempt | None:
        """The attempt under way."""
        return self.attempts[-1] if self.state in (State.STARTED, State.RUNNING) else None

    @property
    def deciding_attempt(self) -> Attempt | None:
        """The attempt that stands for the run. A queued run has none, even if it has been tried."""
        if self.dropped:
            return self.attempt(self.earlier.hfr_id) if self.earlier else None
        return self.attempts[-1] if self.attempts and self.state is not State.QUEUED else None

    @property
    def name(self) -> str:
        return attempt.name if (attempt := self.deciding_attempt) and attempt.name else self.spec.name

    @property
    def verdict(self) -> Verdict:
        if self.excluded is Exclusion.WITHDRAWN:
            return Verdict.NOT_SET
        if self.dropped and not self.earlier:
            return Verdict.CANCEL
        return attempt.overall_verdict if (attempt := self.deciding_attempt) else Verdict.NOT_SET

    @property
    def test_counts(self) -> Counts | None:
        attempt = self.deciding_attempt
        return attempt.collection.counts if attempt and attempt.collection else None

    @property
    def has_result(self) -> bool:
        return (attempt := self.deciding_attempt) is not None and attempt.has_result

    @property
    def no_result(self) -> NoResult | None:
        """Why it has finished without one. None for a run that was cancelled or given up."""
        return attempt.no_result if (attempt := self.deciding_attempt) else None

    @property
    def is_doubtful(self) -> bool:
        return (attempt := self.deciding_attempt) is not None and attempt.is_doubtful and not self.excluded

    @property
    def needs_assessment(self) -> bool:
        return any(attempt.can_be_assessed or attempt.unassessed_stays for attempt in self.attempts)

    @property
    def wants_reservation(self) -> bool:
        """HFR itself is to reserve the machine that its attempt has claimed."""
        return bool((attempt := self.current) and attempt.claim and (self.spec.is_placed or attempt.reserves))

    @property
    def may_release(self) -> bool:
        """Its job is under way on an assigned testbed, and may give that up before it ends."""
        return bool(self.spec.testbed_input) and self.state is State.RUNNING

    @property
    def can_start(self) -> bool:
        return self.state is State.QUEUED and not self.paused

    @property
    def is_active(self) -> bool:
        """Something of it is under way, so its campaign cannot finish."""
        return (
            self.current is not None
            or any(attempt.open_stages or attempt.awaits_tests or attempt.is_unassessed for attempt in self.attempts)
            or any(stray.github and stray.ended_at is None for stray in self.strays)
        )

    @property
    def ids(self) -> list[str]:
        """The hfr_ids and GitHub run ids by which it can be looked up."""
        attempts = list(self.all_attempts())
        return [*(attempt.hfr_id for attempt in attempts), *(str(a.github.id) for a in attempts if a.github)]

    def all_attempts(self) -> Iterator[Attempt]:
        yield from self.attempts
        yield from self.strays

    def attempt(self, hfr_id: str) -> Attempt | None:
        return next((attempt for attempt in self.all_attempts() if attempt.hfr_id == hfr_id), None)
