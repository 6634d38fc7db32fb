"""An operator's changes to runs: choosing them, and applying an operation to all that were chosen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import collecting, offers, operations
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.wishes import Wish
from hfr_celery.core.phrases import node_name
from hfr_celery.core.selection import Selection
from hfr_celery.errors import InputError
from hfr_celery.queues import Task
from hfr_celery.service.changes import announce
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import recovery
from hfr_celery.service.queries.campaigns import CampaignReader, read_campaign, read_campaigns, runs_of
from hfr_celery.store.connection import Store
from hfr_celery.store.transactions import ConflictError

Operation = Callable[[Run, Conditions], bool]
Seen = Mapping[int, str]  # by number, the `offers.revision` of each run when the operator looked at it

_CHUNK = 200
_LONGEST_REASON = 500


def find_run(context: ServiceContext, reference: str, campaign: str | None = None) -> Run:
    """A number or an id finds a run of any campaign. A name serves too, if only one run has it."""
    text = reference.strip().removeprefix("#")
    if text.isascii() and text.isdigit() and len(text) < 20:
        run = _numbered(context, text)
        found = (
            [run]
            if run and (campaign is None or run.campaign == read_campaign(context, campaign).campaign.name)
            else []
        )
    else:
        found = [run for run in runs_of(read_campaigns(context, campaign)) if run.name == reference]
        found = [run for run in found if not run.excluded] or found
    if len(found) > 1:
        numbers = ", ".join(str(run.number) for run in found[:10])
        raise InputError(f"{len(found)} runs are named '{reference}' ({numbers}); give a number, or use --name")
    if not found:
        where = f" in the campaign {campaign}" if campaign else ""
        raise InputError(f"there is no run '{reference}'{where}; `hfr runs` lists them")
    return found[0]


def _numbered(context: ServiceContext, digits: str) -> Run | None:
    # An hfr_id may start with zeros, and must never be taken for the number that it spells.
    runs, archive, spelled = context.store.runs, context.archive, int(digits) if len(digits) < 10 else 0
    # A run's own number comes first, since a young server's GitHub run ids are just as small.
    if spelled and (numbered := runs.get(spelled) or archive.run(spelled)):
        return numbered
    return runs.get(runs.numbers_of([digits]).get(digits, 0)) or archive.run(archive.number_of(digits) or 0)


def select(context: ServiceContext, selection: Selection) -> Iterator[Run]:
    """From live campaigns or from a kept one."""
    readers = read_campaigns(context, selection.campaign)
    selection = checked(context.store, selection, readers)
    named = {run.number: run for run in (find_run(context, text, selection.campaign) for text in selection.runs)}
    return filter(selection.matches, named.values() if named else runs_of(readers))


def checked(store: Store, selection: Selection, readers: Sequence[CampaignReader]) -> Selection:
    """Refuses unknown nodes, gates, inputs and testbeds, and adds the other names of the chosen testbeds' machines."""
    selection = replace(selection, nodes=["" if node == node_name("") else node for node in selection.nodes])
    used = {node for reader in readers for node in reader.tally().by_node}
    check_nodes(store, [node for node in selection.nodes if node not in used])
    if selection.gates and (unknown := set(selection.gates) - {run.spec.gate for run in runs_of(readers)}):
        raise InputError(f"there is no gate '{min(unknown)}'; `hfr gate list` shows the gates")
    for key in dict(selection.inputs) if used and not selection.runs else ():
        if not any(key in run.spec.inputs or key in run.spec.late_inputs for run in runs_of(readers)):
            known = sorted({name for run in runs_of(readers) for name in run.spec.inputs | run.spec.late_inputs})
            raise InputError(f"no run has an input '{key}'; the inputs are {', '.join(known) or 'none'}")
    if not selection.testbeds:
        return selection
    lab = store.lab.layout()
    for name in sorted(set(selection.testbeds) - {testbed.name for testbed in lab.testbeds}):
        if not any(map(Selection(testbeds=[name]).matches, runs_of(readers))):  # it may have left the lab since
            raise InputError(f"there is no testbed '{name}'; `hfr testbed list` shows them")
    machines = {testbed.machine for testbed in lab.testbeds if testbed.name in selection.testbeds}
    sharing = [testbed.name for machine in machines for testbed in lab.on_machine[machine]]
    return replace(selection, testbeds=[*selection.testbeds, *sharing])


def check_nodes(store: Store, nodes: Sequence[str]) -> None:
    known = {*store.runs.tally().by_node, *store.lab.layout().nodes, *store.control.conditions().policy.slots}
    for node in nodes:
        if node not in known:
            names = ", ".join(sorted(filter(None, known)))
            raise InputError(f"there is no node '{node}'; {f'the nodes are {names}' if names else 'there are none'}")


def check_attempt(run: Run, reference: str) -> None:
    """An hfr_id or a GitHub run id names one attempt, so a cancel by it must not reach the one that follows."""
    text, latest = reference.strip().removeprefix("#"), run.deciding_attempt
    named = next((a for a in run.attempts if text in (a.hfr_id, a.github and str(a.github.id))), None)
    if named and named is not latest and text != str(run.number):
        raise InputError(
            f"the attempt {text} has ended, and run {run.number} has gone on; to cancel that, give its number"
        )


def cancel(
    context: ServiceContext, numbers: Sequence[int], *, rerun: bool = False, reason: str = "", seen: Seen | None = None
) -> list[int]:
    if len(reason) > _LONGEST_REASON:
        raise InputError(f"a reason has up to {_LONGEST_REASON} characters")
    # Queued runs first, or one of them would get the machine that an active one frees.
    active, operation = set(context.store.runs.active()), partial(operations.cancel, rerun=rerun, why=reason)
    return _apply(context, sorted(numbers, key=active.__contains__), _if_as_seen(seen, operation))


def stop_cleanup(context: ServiceContext, numbers: Sequence[int], seen: Seen | None = None) -> list[int]:
    return _apply(context, numbers, _if_as_seen(seen, operations.stop_cleanup))


def retry(
    context: ServiceContext,
    numbers: Sequence[int],
    seen: Seen | None = None,
    *,
    on: Sequence[str] = (),
    avoid: Sequence[str] = (),
) -> list[int]:
    """`on` and `avoid` name testbeds. Either takes the place of what the runs' entries ask for."""
    wish = Wish(tuple(sorted(on)), tuple(sorted(avoid))) if on or avoid else None
    if wish:
        _check_wish(context, numbers, wish)
    return _reopening(context, numbers, _if_as_seen(seen, partial(operations.retry, wish=wish)))


def _check_wish(context: ServiceContext, numbers: Sequence[int], wish: Wish) -> None:
    from hfr_celery.planning.placing import wish_faults

    lab, live = context.store.lab.layout(), {run.number: run for run in context.store.runs.each(numbers)}
    runs = filter(None, (live.get(number) or context.archive.run(number) for number in numbers))
    for run in {(run.spec.node, run.spec.is_placed): run for run in runs}.values():
        if cause := next(wish_faults(run.spec, wish, lab), None):
            raise InputError(f"run {run.number}: {cause}")


def collect_again(context: ServiceContext, numbers: Sequence[int]) -> list[int]:
    return _reopening(context, numbers, collecting.try_again)


def put_first(context: ServiceContext, numbers: Sequence[int]) -> list[int]:
    return _apply(context, numbers, operations.put_first)


def set_prio(context: ServiceContext, numbers: Sequence[int], prio: int) -> list[int]:
    if not 1 <= prio <= 9:
        raise InputError("a priority is 1 (first) to 9")
    return _apply(context, numbers, partial(operations.set_prio, prio=prio))


def set_paused(context: ServiceContext, numbers: Sequence[int], *, paused: bool) -> list[int]:
    return _apply(context, numbers, partial(operations.set_paused, paused=paused))


def _if_as_seen(seen: Seen | None, operation: Operation) -> Operation:
    if seen is None:
        return operation
    return lambda run, conditions: offers.revision(run) == seen[run.number] and operation(run, conditions)


def _reopening(context: ServiceContext, numbers: Sequence[int], operation: Operation) -> list[int]:
    """A finished campaign is opened again, and a kept one first comes back from the archive."""
    from hfr_celery.service.campaigns import loading

    applied = _apply(context, numbers, operation)
    rest = sorted(set(numbers) - set(applied))
    for name in context.archive.campaigns_of(rest):
        loading.load(context, name)
    return applied + _apply(context, rest, operation)


def _apply(context: ServiceContext, numbers: Sequence[int], operation: Operation) -> list[int]:
    """Returns the runs to which it applied."""
    recovery.restore_if_behind(context)
    applied, start = [], 0
    while start < len(numbers):
        transaction, conditions = context.store.runs.transaction(), context.store.control.conditions()
        done = [run.number for run in transaction.load(numbers[start : start + _CHUNK]) if operation(run, conditions)]
        try:
            changes = transaction.commit()
        except ConflictError:
            continue
        # A task for each of many thousand queued runs would hold up the hand-overs behind them.
        announce(context, (change for change in changes if len(numbers) <= _CHUNK or change.before.is_active))
        applied += done
        start += _CHUNK
    if applied:
        recovery.back_up_change(context)
        context.send(Task.TICK, extra=True)
    return applied
