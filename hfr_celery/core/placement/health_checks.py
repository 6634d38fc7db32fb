"""When a machine gets a health check, and what the check's end means for its hold."""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from hfr_celery.core.lifecycle import leases
from hfr_celery.core.model import quiet
from hfr_celery.core.model.health_checks import CheckResult, CheckSettings, Occasion, PendingCheck
from hfr_celery.core.model.holds import Hold, HoldPhase, Holds
from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.core.model.policy import Policy

_GROWTH, _LONGEST_WAIT = 3, 8 * 3600  # of the time until a failed machine is checked again
_CHECKING, _FAILED = "automatic: for its health check", "automatic: it failed its health check"


def checks_of(machine: str, lab: Lab, policy: Policy) -> list[tuple[Testbed, CheckSettings]]:
    """Each test case that the machine's nodes name, once."""
    found: dict[str, tuple[Testbed, CheckSettings]] = {}
    for testbed in lab.on_machine.get(machine, ()):
        if not testbed.retired and (settings := policy.health_checks.get(testbed.node)):
            found.setdefault(settings.test_case, (testbed, settings))
    return list(found.values())


def after_expiry(hold: Hold, machine: str, lab: Lab, policy: Policy, now: float) -> Hold | None:
    """What takes the place of a hold whose time is up. An automatic one goes on until its machine has passed."""
    if hold.check and (hold.is_automatic or hold.check.worker):
        return hold
    if hold.is_automatic and checks_of(machine, lab, policy):
        return replace(
            hold, check=PendingCheck(Occasion.AFTER_HOLD, now), until=_expected_end(machine, lab, policy, now)
        )
    return None


def request(holds: Holds, machine: str, occasion: Occasion, lab: Lab, policy: Policy, now: float) -> None:
    """Make a check due now, under the hold that the machine has or else under a new one."""
    until = _expected_end(machine, lab, policy, now)
    hold = holds.placed.setdefault(machine, Hold(_CHECKING, now, until, is_automatic=True))
    if not (hold.check and hold.check.worker):
        hold.check = PendingCheck(occasion, now)


def tend(
    holds: Holds, results: Mapping[str, CheckResult], idle: Collection[str], lab: Lab, policy: Policy, now: float
) -> None:
    """The rules that the mere passing of time brings in. `idle` machines are free, and no run waits for them."""
    for machine, hold in list(holds.placed.items()):
        if hold.check and not checks_of(machine, lab, policy):  # the settings no longer name one
            _end(holds, machine)
    check_leases(holds, policy, now)
    idle = {machine for machine in idle if _keeps_out_of_quiet_windows(machine, lab, policy, now)}
    for machine in lab.on_machine.keys() - holds.placed.keys():
        checks, latest = checks_of(machine, lab, policy), results.get(machine)
        interval = min((settings.interval for _, settings in checks if settings.interval), default=None)
        if checks and latest and latest.keeps_out:  # its hold went when `hfr run` ended
            request(holds, machine, Occasion.AFTER_FAILURE, lab, policy, now)
        elif interval and machine in idle and (latest is None or now - latest.ended_at >= interval):
            request(holds, machine, Occasion.IDLE, lab, policy, now)


def check_leases(holds: Holds, policy: Policy, now: float) -> None:
    for hold in holds.placed.values():
        if hold.check and leases.is_lost(hold.check, policy.lease_time, now):
            hand_back(hold.check)


def withdraw(holds: Holds, machine: str) -> None:
    """Take back a check that was asked for and is not under way. An automatic hold that was there before goes on."""
    hold = holds.placed.get(machine)
    is_waiting = hold and hold.check and hold.check.occasion is Occasion.ASKED and not hold.check.worker
    if hold and hold.check and is_waiting and (hold.since == hold.check.due_at or not hold.is_automatic):
        _end(holds, machine)


def due(holds: Mapping[str, Hold], now: float) -> Iterator[str]:
    """The machines whose check no worker has taken."""
    return (name for name, hold in holds.items() if hold.check and not hold.check.worker and hold.check.due_at <= now)


def take(holds: Holds, machine: str, worker: str, now: float) -> bool:
    """A check starts only once the hold's reservation is in place."""
    hold = holds.placed.get(machine)
    if hold and hold.check and hold.phase is HoldPhase.IN_PLACE and machine in due({machine: hold}, now):
        hold.check.worker = worker
    return renew(holds, machine, worker, now)


def leased_to(holds: Mapping[str, Hold], machine: str, worker: str) -> PendingCheck | None:
    hold = holds.get(machine)
    return hold.check if hold and hold.check and hold.check.worker == worker else None


def may_go_on(holds: Mapping[str, Hold], machine: str, worker: str) -> bool:
    return leased_to(holds, machine, worker) is not None and holds[machine].phase is HoldPhase.IN_PLACE


def renew(holds: Holds, machine: str, worker: str, now: float) -> bool:
    if check := leased_to(holds.placed, machine, worker):
        leases.renew(check, now)
    return check is not None


def hand_back(check: PendingCheck) -> None:
    """The check has stopped unfinished, and starts over."""
    check.worker, check.doubted_at = "", None


def conclude(
    holds: Holds, machine: str, result: CheckResult, earlier: CheckResult | None, policy: Policy
) -> CheckResult:
    """Let the machine back in, or keep it out until its next check. A person's hold stays as it is."""
    hold, was_out = holds.placed[machine], bool(earlier and earlier.keeps_out)
    failures = (earlier.failures if earlier else 0) + 1 if result.has_failed else 0
    keeps_out = hold.is_automatic and (result.has_failed or (was_out and bool(result.fault)))
    if keeps_out:
        wait = min(policy.settle_time * _GROWTH ** min(max(failures, 1), 20), _LONGEST_WAIT)
        hold.reason, hold.until = _FAILED, None
        hold.check = PendingCheck(Occasion.AFTER_FAILURE, result.ended_at + wait)
    else:
        _end(holds, machine)
    return replace(result, failures=failures, keeps_out=keeps_out)


def _keeps_out_of_quiet_windows(machine: str, lab: Lab, policy: Policy, now: float) -> bool:
    windows = [
        window for testbed in lab.on_machine.get(machine, ()) for window in policy.quiet_windows.get(testbed.node, ())
    ]
    seconds = _expected_end(machine, lab, policy, now) - now
    return not windows or quiet.fits(seconds, quiet.next_window(windows, now), now)


def _end(holds: Holds, machine: str) -> None:
    holds.placed[machine].check = None
    if holds.placed[machine].is_automatic:
        del holds.placed[machine]


def _expected_end(machine: str, lab: Lab, policy: Policy, now: float) -> float:
    """When a check that starts now has ended at the latest. Its hold ends with it, and not at this time."""
    return now + sum(settings.time_limit for _, settings in checks_of(machine, lab, policy))
