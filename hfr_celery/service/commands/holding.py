"""An operator's holds. The watcher carries them out."""

from hfr_celery import wording
from hfr_celery.core.model.holds import Hold, Holds, WaitingHold
from hfr_celery.core.model.lab import Lab, Testbed
from hfr_celery.errors import InputError
from hfr_celery.queues import Task
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import assessing, recovery

_TEN_YEARS = 10 * 365 * 24 * 3600
_LONGEST_REASON, _LONGEST_NAME = 500, 100
_MOST_WAITING = 1000
_JUST_PAST = 60  # a start that is given in whole minutes may mean now


def find_target(lab: Lab, name: str) -> tuple[Testbed | None, str]:
    """The testbed of that name and its node; or None, and the node of that name."""
    if testbed := next((testbed for testbed in lab.testbeds if testbed.name == name), None):
        return testbed, testbed.node
    if name in lab.nodes:
        return None, name
    from hfr_celery.config.validation import nearest

    known = [*(testbed.name for testbed in lab.testbeds), *lab.nodes]
    raise InputError(f"there is no testbed or node '{name}'" + nearest(name, known))


def hold(
    context: ServiceContext,
    name: str,
    reason: str,
    seconds: float | None = None,
    *,
    by: str = "",
    start: float | None = None,
    replace: bool = False,
) -> Hold:
    """Reserve a testbed, or any machine of a node, once it is free. `seconds` count from then."""
    store = context.store
    (testbed, node), now = find_target(store.lab.layout(), name), store.control.now()
    _check(reason, seconds, by, start, now)
    start = start if start and start > now else None
    if replace and (start or not testbed):
        raise InputError("only a hold on one testbed, with no later start, can replace another")
    order = Hold(reason.strip(), now, by=by.strip(), seconds=seconds, start=start, node="" if testbed else node)

    def add(holds: Holds) -> None:
        earlier = holds.placed.get(testbed.machine) if testbed else None
        is_being_checked = earlier and not (earlier.is_persons or earlier.gives_way)
        if testbed and not start and not is_being_checked:
            if earlier and earlier.is_persons and not replace:
                advice = "release that hold first, replace it (--replace), or give yours a later start"
                raise InputError(f"{name} is already {wording.hold(earlier, now)}; {advice}")
            holds.placed[testbed.machine] = order
        elif len(holds.waiting) < _MOST_WAITING:
            holds.waiting.append(WaitingHold(order, testbed.machine if testbed else ""))
        else:
            raise InputError(f"the limit of {_MOST_WAITING:,} waiting holds is reached")

    store.orders.change_holds(add)
    recovery.back_up_change(context)
    context.send(Task.SCHEDULE, node=node)
    return order


def end_hold(context: ServiceContext, name: str, since: float | None = None) -> Hold | None:
    """Ends the hold on a testbed, or else the first that waits for it; likewise for one that asked for a node.

    `since` picks one hold, by when it was asked for.
    """
    lab = context.store.lab.layout()
    testbed, node = find_target(lab, name)

    def is_meant(machine: str, hold: Hold) -> bool:
        return (machine == testbed.machine if testbed else hold.node == node) and since in (None, hold.since)

    def end(holds: Holds) -> Hold | None:
        placed = [machine for machine, hold in holds.placed.items() if is_meant(machine, hold)]
        waiting = [waiting for waiting in holds.waiting if is_meant(waiting.machine, waiting.hold)]
        if placed and not testbed and len(placed) + len(waiting) > 1:
            names = ", ".join(map(lab.testbed_name, placed))
            raise InputError(f"{node} has several holds, so name the testbed to release: {names}")
        if placed:
            return holds.placed.pop(placed[0])
        if waiting:
            holds.waiting.remove(first := min(waiting, key=lambda waiting: waiting.due_at))
            return first.hold
        return None

    in_place = context.store.orders.holds().get(testbed.machine) if testbed else None
    # A hold that has gone, or that waits for later, is not the one that keeps a bad machine out.
    if testbed and (since is None or (in_place and in_place.since == since)):
        context.store.health_checks.let_in(testbed.machine)  # first, or a tick could hold it again
        assessing.pardon(context.store, testbed.machine)
    if ended := context.store.orders.change_holds(end):
        recovery.back_up_change(context)
        context.send(Task.SCHEDULE, node=node)
    return ended


def _check(reason: str, seconds: float | None, by: str, start: float | None, now: float) -> None:
    if not reason.strip():
        raise InputError("a hold needs a reason, so that others know why the machine is taken")
    if len(reason) > _LONGEST_REASON or len(by) > _LONGEST_NAME:
        raise InputError(f"a hold's reason may have {_LONGEST_REASON} characters, and its holder {_LONGEST_NAME}")
    if seconds is not None and not 0 < seconds <= _TEN_YEARS:
        raise InputError("a hold's time must be more than zero and at most ten years")
    if start is not None and not now - _JUST_PAST <= start <= now + _TEN_YEARS:
        raise InputError("a hold's start must not be in the past, nor more than ten years ahead")
