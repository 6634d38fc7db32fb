"""`hfr cancel`, `retry`, `collect`, `prio`, `pause` and `resume`."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import confirm, print_json, say, warn
from hfr_celery.core.lifecycle import offers
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.phrases import counted
from hfr_celery.core.selection import Selection
from hfr_celery.errors import InputError

if TYPE_CHECKING:
    from hfr_celery.service.context import ServiceContext

_every = click.option("--all", "every", is_flag=True, help="Every run.")

_LISTED = 20


@click.command()
@options.run_criteria
@_every
@click.option("--rerun", is_flag=True, help="Queue them again once they have stopped.")
@click.option("--reason", default="", metavar="TEXT", help="Why. It goes into their history and the report.")
@click.option("--stop-cleanup", is_flag=True, help="Kill the steps that go on after a cancel, even with NoStop.")
@options.yes
@options.as_json
def cancel_command(
    every: bool, rerun: bool, reason: str, stop_cleanup: bool, yes: bool, as_json: bool, **criteria: Any
) -> None:
    """Cancel runs, for good unless --rerun is given.

    RUN is a run's number, hfr_id, GitHub run id or name. A run on GitHub keeps its state until GitHub reports it
    cancelled. Steps with NoStop and the `after` steps that follow are spared, however often you cancel.

    \b
    Examples:
      hfr cancel 42 --rerun
      hfr cancel --node 2n-icx --name '*coverage*' --reason 'not needed for this release'
      hfr cancel 42 --stop-cleanup
    """
    from hfr_celery.service.commands import operating

    def fits(run: Run) -> bool:
        for reference in selection.runs:
            operating.check_attempt(run, reference)
        return run.current is not None if rerun else run.is_active or run.state is State.QUEUED

    selection = _selection(criteria, every)
    if stop_cleanup:
        if rerun or reason:
            raise click.UsageError("--stop-cleanup follows a cancel, so it takes neither --rerun nor --reason")
        seen = _choose(selection, _is_cleaning_up, "cleaning up after a cancel", "kills the clean-up of", ask=not yes)
        _carry_out(partial(operating.stop_cleanup, seen=seen), seen, "Stopping the clean-up of", as_json)
        return
    seen = _choose(selection, fits, "under way" if rerun else "unfinished", "cancels", ask=not yes)
    _carry_out(partial(operating.cancel, rerun=rerun, reason=reason, seen=seen), seen, "Cancelling", as_json)


@click.command()
@options.run_criteria
@click.option("--test", metavar="PATTERN", help="Runs in which such a test failed; * and ? are wild.")
@click.option("--on", multiple=True, metavar="TESTBED", help="Run them only there. It can be repeated.")
@click.option("--avoid", multiple=True, metavar="TESTBED", help="Keep them off it. It can be repeated.")
@_every
@options.yes
@options.as_json
def retry_command(
    test: str | None,
    on: tuple[str, ...],
    avoid: tuple[str, ...],
    every: bool,
    yes: bool,
    as_json: bool,
    **criteria: Any,
) -> None:
    """Queue finished runs again.

    The new attempt's verdict replaces the old one, which stays in the run's history. --on and --avoid are for runs
    whose testbed HFR picks: experiments, and those of a workflow with a testbed_input.

    \b
    Examples:
      hfr retry 42
      hfr retry --verdict Fail --verdict Error --yes
      hfr retry --test '*-ethip4ipsec*'
      hfr retry --testbed board3 --verdict Fail --avoid board3
    """
    from hfr_celery.config.environment import Environment
    from hfr_celery.service.commands import operating
    from hfr_celery.service.queries.findings import failed_in

    state_dir = Environment.read().state_dir

    def fits(run: Run) -> bool:
        return run.state is State.FINISHED and not run.excluded and (test is None or failed_in(state_dir, run, test))

    selection = _selection(criteria, every or test is not None)
    kind = "finished and still counted" if test is None else f"finished with a failed test that fits '{test}'"
    seen = _choose(selection, fits, kind, "replaces the results of", not (yes or selection.runs))
    _carry_out(partial(operating.retry, seen=seen, on=on, avoid=avoid), seen, "Queued again:", as_json)


@click.command()
@options.run_criteria
@options.as_json
def collect_command(as_json: bool, **criteria: Any) -> None:
    """Try again to collect the tests that HFR could not fetch or read.

    No run is repeated.

    \b
    Examples:
      hfr collect
      hfr collect --campaign rc1 --node 2n-icx
    """
    from hfr_celery.core.lifecycle.collecting import is_given_up
    from hfr_celery.service.commands import operating

    numbers = _choose(Selection(**criteria), is_given_up, "one whose tests HFR has given up collecting")
    _carry_out(operating.collect_again, numbers, "Collecting again the tests of", as_json)


@click.command()
@click.argument("priority", metavar="PRIO", required=False)
@options.run_criteria
@_every
@click.option("--first", is_flag=True, help="Put queued runs at the very front. It takes no PRIO.")
@options.as_json
def prio_command(priority: str | None, every: bool, first: bool, as_json: bool, **criteria: Any) -> None:
    """Change the priority of runs, from 1 (first) to 9.

    \b
    Examples:
      hfr prio 1 42 43
      hfr prio 9 --name '*-trex-*'
      hfr prio --first 42
    """
    from hfr_celery.service.commands import operating

    if first:
        criteria["runs"] = (*([priority] if priority else []), *criteria["runs"])
        numbers = _choose(_selection(criteria, every), lambda run: run.state is State.QUEUED, "queued")
        _carry_out(operating.put_first, numbers, "Put first:", as_json)
        return
    if priority is None or priority not in map(str, range(1, 10)):
        raise click.UsageError("give a PRIO from 1 to 9, or --first")
    prio = int(priority)
    numbers = _choose(_selection(criteria, every), _is_unfinished, "unfinished")
    _carry_out(partial(operating.set_prio, prio=prio), numbers, f"Priority {prio} for", as_json)


@click.command()
@options.run_criteria
@options.as_json
def pause_command(as_json: bool, **criteria: Any) -> None:
    """Start nothing more: at all, on a node, or of chosen runs.

    What is under way is followed to its end.

    \b
    Examples:
      hfr pause
      hfr pause --node 2n-icx
      hfr pause --input 'suite_gen_params=*soak*'
    """
    _set_paused(True, _selection(criteria, True), as_json)


@click.command()
@options.run_criteria
@options.as_json
def resume_command(as_json: bool, **criteria: Any) -> None:
    """End a pause. By itself it ends all, HFR's own included.

    It says what it has ended, and what is still paused. Under a pause of all nodes, --node lets that node alone go on.

    \b
    Examples:
      hfr resume
      hfr resume --node 2n-icx
    """
    _set_paused(False, _selection(criteria, True), as_json)


def _set_paused(paused: bool, selection: Selection, as_json: bool) -> None:
    from hfr_celery.local.access import open_context
    from hfr_celery.service.commands import operating, pausing

    if selection.criteria - {"nodes"}:
        numbers = _choose(selection, _is_unfinished, "unfinished")
        done, remark = ("Paused", None) if paused else ("Resumed", pausing.still_paused)
        _carry_out(partial(operating.set_paused, paused=paused), numbers, done, as_json, remark)
        return
    answer: dict[str, Any] = {"paused": paused, "nodes": selection.nodes}
    with open_context() as context:
        if paused:
            pausing.pause(context, selection.nodes)
            summary = f"Paused dispatching on {', '.join(selection.nodes) or 'all nodes'}."
        else:
            resumption = pausing.resume(context, selection.nodes)
            summary = resumption.summary
            answer |= {"ended": resumption.ended, "runs": resumption.runs, "remaining": resumption.remaining}
    if as_json:
        print_json(answer)
    else:
        say(summary)


def _is_unfinished(run: Run) -> bool:
    return run.state is not State.FINISHED


def _is_cleaning_up(run: Run) -> bool:
    return bool(offers.cleaning_stages(run))


def _selection(criteria: dict[str, Any], every: bool) -> Selection:
    selection = Selection(**criteria)
    if not (selection.criteria or every):
        raise InputError("say which runs: give RUN, a criterion such as --node or --input, or --all")
    return selection


def _choose(
    selection: Selection, fits: Callable[[Run], bool], kind: str, does: str = "", ask: bool = False
) -> dict[int, str]:
    """The chosen runs of the right kind, with their revisions. If the command `does` harm, they are listed first."""
    from hfr_celery.cli.run_display import run_table
    from hfr_celery.core.model.views import run_view
    from hfr_celery.local.access import open_context
    from hfr_celery.service.commands.operating import select

    with open_context() as context:
        now = context.store.control.now()
        selected = list(select(context, selection))
    chosen = sorted(filter(fits, selected), key=lambda run: not run.is_active)
    if not chosen:
        raise InputError(f"none of the chosen runs is {kind}; `hfr runs` lists them")
    for run in (run for run in selected if selection.runs and not fits(run)):
        warn(f"Run {run.number} is left alone: it is not {kind}.")
    if does:
        under_way = sum(run.is_active for run in chosen)
        summary = f"This {does} {counted(len(chosen), 'run')}{f', {under_way} under way' if under_way else ''}:"
        more = [f"and {len(chosen) - _LISTED:,} more"] if len(chosen) > _LISTED else []
        confirm([summary, *run_table((run_view(run, "") for run in chosen[:_LISTED]), now), *more], not ask)
    return {run.number: offers.revision(run) for run in chosen}


def _carry_out(
    change: Callable[["ServiceContext", list[int]], list[int]],
    chosen: Collection[int],
    done: str,
    as_json: bool,
    remark: Callable[["ServiceContext"], str] | None = None,
) -> None:
    from hfr_celery.local.access import open_context

    with open_context() as context:
        numbers, remarks = change(context, list(chosen)), remark(context) if remark else ""
        if not context.store.lab.is_watched():
            remarks += " HFR is not running; `hfr run` or `hfr serve` carries on from here."
    if as_json:
        print_json({"runs": numbers})
        return
    if left := len(chosen) - len(numbers):
        remarks = f" Left alone: {counted(left, 'run')} that changed meanwhile.{remarks}"
    say(f"{done} {counted(len(numbers), 'run')}.{remarks}")
