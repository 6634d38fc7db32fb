"""Everything that HFR is waiting for or that is wrong, in words that say what to do.

The texts have no time of day, since their readers are in several time zones.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from hfr_celery import wording
from hfr_celery.core.blocking.blocks import BRAKES, Block, Conditions
from hfr_celery.core.blocking.pauses import RUNS_SCOPE
from hfr_celery.core.campaigns import applying
from hfr_celery.core.campaigns.finishing import have_runs_ended
from hfr_celery.core.campaigns.gates import Gates, GateState
from hfr_celery.core.forecast.summary import CampaignForecast, DeadlineState
from hfr_celery.core.lifecycle import assigned
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.campaigns import PAUSED, Campaign, Tally
from hfr_celery.core.model.holds import Hold
from hfr_celery.core.model.lab import Lab
from hfr_celery.core.model.machines import OWN_PREFIX, Problem, TestbedStatus
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.views import TestbedView
from hfr_celery.core.phrases import counted, node_name, span
from hfr_celery.core.placement.queues import RunQueue
from hfr_celery.queues import Role
from hfr_celery.service.queries.github_waits import overdue_waits
from hfr_celery.service.queries.testbeds import one_per_machine
from hfr_celery.store.connection import Store

STOPPED = "stopped"  # the key of the alert that no worker is managing the campaign

_TAKE_OVER_TIME = 10  # in which another worker may yet step in
_REFUSALS_SHOWN_FOR = 24 * 3600
_DISPATCHES_WORTH_TELLING = 3
_LONG_RESERVATION = 48 * 3600
# By topic, for the problems whose own text gives none.
_NEXT_STEPS = {
    "topology": "Mend the file, and HFR reads it again by itself",
    "reservations": "Log in there, and check the disk and the reservation directory's owner; HFR keeps trying",
    "export": "Check that the folder exists, can be written to and has room",
    "backup": "Check that the state folder can be written to and has room",
    "archive": "Check that the state folder can be written to and has room",
    "clock": "See that NTP keeps the time on Redis's host; the runs need nothing",
    "redis loss": "Find out in Redis's log why it lost data, and look over `hfr runs`",
    "notifications": "Check `notify` in the settings, and that the receiver is up",
}


class Alert(Struct):
    key: str  # the same for as long as one event lasts
    text: str
    needs_person: bool  # otherwise HFR deals with it, and only tells
    notify: bool = False
    pause: str | None = None  # the scope by which a person can end what it tells of


def of_problems(problems: Mapping[str, str | None]) -> Iterator[Alert]:
    for topic, text in sorted(problems.items()):
        if text:
            advice = f"\n{_NEXT_STEPS[topic]}" if topic in _NEXT_STEPS else ""
            yield Alert(f"problem {topic}", text + advice, True, notify=topic != "notifications")


def of_processes(store: Store, campaigns: Sequence[Campaign], conditions: Conditions) -> Iterator[Alert]:
    if not (under_way := [campaign for campaign in campaigns if not campaign.is_over]):
        return
    for campaign in applying.abandoned(under_way, conditions):
        text = f"applying {campaign.source} to {campaign.name} was cut short; a worker or `hfr apply` finishes it"
        yield Alert(f"applying {campaign.name}", text, False)
    pulses, began = store.notices.pulses(), under_way[0].started_at
    ages = {role: conditions.now - max(pulses.get(role, 0), began) for role in Role}
    late = {role for role, age in ages.items() if age > conditions.policy.overdue_after}
    has_worker, silence = store.lab.is_watched(), ages[Role.CONTROL]
    if Role.CONTROL in late or not has_worker:
        advice = "beat is not running: start it" if has_worker else "start `hfr run` or `hfr serve` to resume"
        last = f"the last tick was {span(silence)} ago" if Role.CONTROL in pulses else "no tick yet"
        yield Alert(STOPPED, f"nothing is managing the campaign ({last}); {advice}", silence > _TAKE_OVER_TIME)
        return
    for role in (Role.EXPORT, *([Role.STEPS] if any(campaign.has_steps for campaign in under_way) else [])):
        if role in late:
            text = f"no {role} worker has worked for {span(ages[role])}; start one with `hfr role {role}`"
            yield Alert(f"stopped {role}", text, True)
    if any(have_runs_ended(campaign, store.runs.tally([campaign])) for campaign in under_way):
        from hfr_celery.service.campaigns.finishing import loose_ends  # it loads the exports and GitHub's client

        if ends := loose_ends(store):
            yield Alert("ending", f"every run has ended; waiting for {' and '.join(ends)}", False)


def of_blocks(conditions: Conditions, tally: Tally, active: Sequence[Run]) -> Iterator[Alert]:
    for scope, block in sorted(conditions.blocks.items()):
        if not block.holds(conditions.now):
            continue
        needs_person = block.kind.needs_person
        worth_telling = needs_person or conditions.now - block.since > conditions.policy.settle_time
        text = _block_text(block, conditions.now)
        yield Alert(f"block {scope}", text, needs_person, worth_telling, None if block.kind.stops_requests else scope)
    paused_under_way = sum(run.paused and run.current is not None for run in active if not run.excluded)
    if paused := tally.overall[PAUSED] - paused_under_way:
        text = f"{counted(paused, 'run')} paused; `hfr resume` ends that"
        yield Alert("paused runs", text, True, pause=RUNS_SCOPE)


def _block_text(block: Block, now: float) -> str:
    if block.kind not in BRAKES:
        until = f" (next try in {span(block.until - now)})" if block.until else ""
        return f"dispatch is paused{until}: {block.reason}"
    trial = f"run {block.trial} is the trial" if block.trial else f"next try in {span(block.trial_at - now)}"
    return f"some dispatch is paused ({trial}): {block.reason}.\nFind the cause in those runs' logs, and mend it"


def of_testbeds(testbeds: Sequence[TestbedView], active: Sequence[Run], conditions: Conditions) -> Iterator[Alert]:
    under_way = {run.number for run in active}
    for testbed in one_per_machine(testbeds):
        name, age = testbed.name, conditions.now - (testbed.since or conditions.now)
        is_long = age > conditions.policy.settle_time
        if (hold := testbed.hold) and hold.check and hold.is_automatic and not testbed.problem:
            continue  # a routine check is no news, and a failed one has an alert of its own
        if hold and hold.granted_at is not None:
            text = f"{name} is {wording.hold(hold, conditions.now)}"
            yield Alert(_hold_key(testbed.machine, hold), text, False, notify=hold.is_persons or not conditions.brakes)
        if hold and hold.is_persons and (hold.granted_at is not None or testbed.problem_kind):
            continue  # its holder may switch it off, or keep it for days
        if testbed.problem_kind is Problem.UNREACHABLE:
            text = f"{name} has been unreachable for {span(age)}: {testbed.problem}"
            if is_long and not testbed.has_new_key:  # whose text says what to do
                text += (
                    f". Check that {testbed.host} is on and takes SSH logins on port {testbed.port}; HFR keeps trying. "
                    f"If it is down on purpose, `hfr testbed hold {name} --reason TEXT` says so"
                )
            yield Alert(f"unreachable {testbed.machine}", text, is_long or testbed.has_new_key, is_long)
        elif testbed.status is not TestbedStatus.RESERVED or testbed.is_held or testbed.run in under_way:
            continue
        elif testbed.is_leftover:
            text = f"{name} is still reserved by an ended job of HFR's; HFR removes that after settle_time"
            overdue = age > 3 * conditions.policy.settle_time + conditions.policy.overdue_after
            yield Alert(f"leftover {testbed.machine}", text, False, overdue and bool(conditions.github_block))
        elif (is_long and (testbed.run or testbed.holder.startswith(OWN_PREFIX))) or age > _LONG_RESERVATION:
            holder = (
                f"run {testbed.run}, which HFR no longer follows" if testbed.run else testbed.holder or "nobody named"
            )
            advice = f"if that is dead, run `hfr testbed release {name}`"
            text = f"{name} has been reserved for {span(age)} by {holder}; {advice}"
            yield Alert(f"stale {testbed.machine}", text, True, True)


def without_automatic_holds(alerts: Sequence[Alert], testbeds: Sequence[TestbedView]) -> list[Alert]:
    """For the last words of `hfr run`, which removes those holds as it ends."""
    keys = {_hold_key(each.machine, each.hold) for each in testbeds if each.hold and each.hold.is_automatic}
    return [alert for alert in alerts if alert.key not in keys]


def _hold_key(machine: str, hold: Hold) -> str:
    return f"hold {machine} {hold.since}"


def of_runs(active: Sequence[Run], conditions: Conditions) -> Iterator[Alert]:
    yield from _of_collections(active, conditions)
    for key, text in overdue_waits(active, conditions):
        yield Alert(key, text, True, True)
    for run in active:
        if run.current and assigned.is_kept_in_doubt(run.current, conditions.policy):
            name, what = run.current.testbed, "be stopped" if run.current.was_seen else "be found on GitHub"
            advice = f"if its job is gone, run `hfr testbed release {name}`"
            text = f"run {run.number} cannot {what}, so {name} stays reserved for it; {advice}"
            yield Alert(f"stuck {run.number}", text, True, True)
        elif run.current and (stuck := _why_stuck(run, run.current, conditions)):
            yield Alert(
                f"stuck {run.number}", f"run {run.number} {stuck}; `hfr cancel {run.number}` ends it", True, True
            )


def _of_collections(active: Sequence[Run], conditions: Conditions) -> Iterator[Alert]:
    collections = ((run, attempt.collection) for run in active for attempt in run.attempts)
    if failing := [(run, c) for run, c in collections if c and c.failing_for > conditions.policy.settle_time]:
        run, collection = failing[0]
        text = (
            f"the tests of {counted(len(failing), 'run')} cannot be fetched (run {run.number}: "
            f"{collection.problem}). HFR keeps trying for a while, and after that `hfr collect` tries again"
        )
        yield Alert("collecting", text, False, notify=True)


def _why_stuck(run: Run, attempt: Attempt, conditions: Conditions) -> str | None:
    policy = conditions.policy
    if attempt.released_at and (gone := conditions.now - attempt.released_at) > policy.max_waiting_time:
        return f"left its testbed {span(gone)} ago, and GitHub has not ended it"
    if attempt.trouble and (failing := conditions.now - attempt.trouble.since) > policy.settle_time:
        return f"has had only errors for {span(failing)}: {attempt.trouble.message}"
    if attempt.github is None and (lost := sum(not stray.github for stray in run.strays)) >= _DISPATCHES_WORTH_TELLING:
        return f"has had {lost} dispatches that got an error and made no run"
    unseen = conditions.now - attempt.started_at
    is_overdue = run.state is State.STARTED and unseen > policy.max_waiting_time + policy.overdue_after
    if is_overdue and not (attempt.stop or conditions.github_block):
        return f"has not been seen on a testbed for {span(unseen)}, and may be on one that is out of sight"
    return None


def of_nodes(tally: Tally, testbeds: Sequence[TestbedView], conditions: Conditions) -> Iterator[Alert]:
    served = {testbed.node for testbed in testbeds if not testbed.retired}
    for node, counts in tally.by_node.items():
        if counts[State.QUEUED] and node not in served and conditions.slots_of(node) is None:
            advice = f"add a topology file, or run `hfr cancel --node {node}`"
            yield Alert(f"unserved {node}", f"{node} has queued runs and no testbed; {advice}", True, True)


def of_wishes(queues: Mapping[RunQueue, int], lab: Lab) -> Iterator[Alert]:
    for queue, count in queues.items():
        if queue.wish and lab.machines_of(queue.node) and not queue.wish.allowed(lab, queue.node):
            text = (
                f"no testbed of {queue.node} is left for {counted(count, 'queued run')} that ask for or avoid "
                f"{', '.join((*queue.wish.only, *queue.wish.avoid))}; add a topology file, or change or cancel them"
            )
            yield Alert(f"unserved {queue.node} {queue.wish}", text, True, True)


def of_gates(gates: Gates, queues: Mapping[RunQueue, int]) -> Iterator[Alert]:
    for gate in (gate for gate in gates.values() if gate.state is GateState.FAILED):
        if behind := sum(n for q, n in queues.items() if q.campaign == gate.campaign and gate.id in q.needs):
            where = f"--campaign {gate.campaign}"
            text = (
                f"the gate {gate.id} of {gate.campaign} has failed, and holds back {counted(behind, 'run')}; "
                f"`hfr retry --gate {gate.id} {where}` repeats it, and `hfr gate open {gate.id} {where}` overrides it"
            )
            yield Alert(f"gate {gate.campaign} {gate.id}", text, True, True)


def of_deadlines(forecasts: Mapping[str, CampaignForecast]) -> Iterator[Alert]:
    """`forecasts` are by campaign."""
    for name, forecast in forecasts.items():
        if not forecast.misses_deadline:
            continue
        ahead = (forecast.deadline or 0) - forecast.made_at
        if forecast.deadline_state is DeadlineState.WAS_MISSED:
            text = f"the deadline of {name} was missed {span(-ahead)} ago"
        else:
            text = f"the deadline of {name}, in {span(ahead)}, will be missed"
        culprit = f"; the bottleneck is {node_name(forecast.bottleneck.node)}" if forecast.bottleneck else ""
        yield Alert(f"deadline {name}", f"{text}{culprit}. See `hfr forecast`", True, True)


def of_refusals(store: Store, conditions: Conditions) -> Iterator[Alert]:
    for refusal in store.notices.refusals():
        if (age := conditions.now - refusal.at) < _REFUSALS_SHOWN_FOR:
            text = f"{refusal.task} ({refusal.task_id}) was refused {span(age)} ago: {refusal.reason}"
            advice = "Nothing came of it; correct the request, and send it again if it is still wanted"
            yield Alert(f"refusal {refusal.task_id}", f"{text}\n{advice}", True)
