"""Runs and testbeds as the commands, the exports and the web API show them."""

from urllib.parse import quote

from msgspec import Struct

from hfr_celery.core.labels import unnamed_inputs
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.health_checks import CheckResult
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.machines import Problem, TestbedStatus
from hfr_celery.core.model.no_results import NoResult
from hfr_celery.core.model.runs import Conclusion, Exclusion, Run, State
from hfr_celery.core.model.verdicts import Verdict


class RunView(Struct):
    """Times are seconds since the epoch."""

    number: int
    name: str
    node: str
    workflow: str
    ref: str
    inputs: dict[str, str]
    prio: int
    state: State
    paused: bool
    verdict: Verdict
    conclusion: Conclusion | None
    nr_of_runs: int
    hfr_id: str | None = None
    testbed: str | None = None
    started_at: float | None = None
    ended_at: float | None = None
    github_id: int | None = None
    github_status: str | None = None
    github_conclusion: str | None = None
    url: str | None = None
    log_url: str | None = None
    unnamed_inputs: dict[str, str] = {}  # those that tell it from other runs of its node and name
    campaign: str = ""
    excluded: Exclusion | None = None
    other_values: tuple[str, ...] = ()  # its values that are not its campaign's
    is_first: bool = False  # the operator has put it before every priority
    no_result: NoResult | None = None
    cancelling: bool = False  # the operator has cancelled it, and it has yet to stop
    will_rerun: bool = False  # once it has stopped

    def duration(self, now: float) -> float | None:
        return None if self.started_at is None else (self.ended_at or now) - self.started_at


class TestbedView(Struct):
    name: str
    node: str
    machine: str
    host: str
    port: int
    status: TestbedStatus
    since: float | None  # when it was reserved, or went out of sight
    holder: str  # the job's name, or what a person wrote
    github_id: int | None
    run: int | None  # the run of ours that has reserved or pre-reserved it
    pre_reserved_by: str | None
    is_leftover: bool  # the job of ours that reserved it has ended
    problem: str | None  # why it is out of sight, in words
    problem_kind: Problem | None
    has_new_key: bool  # it offers another host key than the pinned one
    hold: Hold | None
    is_held: bool  # the hold's reservation is in place
    waiting_holds: list[Hold]  # for a later start, or for any machine of its node
    retired: bool
    has_health_check: bool
    last_check: CheckResult | None
    gap_until: float | None  # when HFR takes it again, after leaving it free for other people's jobs
    lock: str | None  # None if it has no host
    variables: dict[str, str]


def log_url(base: str, name: str, attempt: Attempt) -> str | None:
    github = attempt.github
    return f"{base}/{quote(name)}/{github.id}" if base and github and github.is_completed else None


def run_view(run: Run, log_base: str) -> RunView:
    spec = run.spec
    view = RunView(
        *(run.number, run.name, spec.node, spec.workflow, spec.ref, spec.inputs, run.prio),
        *(run.state, run.paused, run.verdict, run.conclusion, run.nr_of_runs),
    )
    view.campaign, view.excluded, view.other_values = run.campaign, run.excluded, run.other_values
    view.is_first = run.put_first_at is not None
    if (current := run.current) and current.stop and current.is_cancelled:
        view.cancelling, view.will_rerun = True, current.stop.rerun
    if attempt := run.deciding_attempt:
        view.hfr_id, view.testbed = attempt.hfr_id, attempt.testbed or None
        view.no_result, view.ref = attempt.no_result, attempt.ref or spec.ref
        view.started_at, view.ended_at = attempt.started_at, attempt.ended_at
        view.inputs, view.log_url = spec.inputs | attempt.late_inputs, log_url(log_base, run.name, attempt)
        if github := attempt.github:
            view.github_id, view.url = github.id, github.html_url
            view.github_status, view.github_conclusion = github.status, github.conclusion
    view.unnamed_inputs = {key: view.inputs[key] for key in unnamed_inputs(spec)}
    return view
