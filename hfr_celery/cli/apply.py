"""`hfr apply`."""

import gc
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hfr_celery import wording
from hfr_celery.cli import options
from hfr_celery.cli.output import confirm, plain, print_json, print_lines, say, warn
from hfr_celery.core.phrases import counted

if TYPE_CHECKING:
    from hfr_celery.core.campaigns.edits import Edit
    from hfr_celery.core.model.campaigns import Campaign
    from hfr_celery.core.model.specs import Spec
    from hfr_celery.service.campaigns.applying import Preview

_LISTED = 8  # lines under each heading
_LOOKED_AT = 5000  # runs among which repeats are counted
_HEADINGS = {
    "withdrawn": "To be withdrawn",
    "reprioritised": "To be given another priority",
    "updated": "To be given new values, steps or gates",
    "superseded": "To be superseded, and kept on record",
    "kept": "To stand with their old values, which the report will name",
    "ungated": "To leave their gate, as they are no longer planned",
    "restored": "To count again, as their values are back",
}


@click.command()
@options.plan
@options.params
@options.campaign
@click.option("--keep-finished", is_flag=True, help="Let runs that are finished or under way keep their old values.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@options.yes
@options.as_json
def apply_command(
    plan: Path | None,
    params: Sequence[str],
    campaign: str | None,
    keep_finished: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Make the campaign match an edited plan.

    It shows what will change, and asks. Runs under way go on. When a parameter changes, the results for its old value
    are superseded and those runs are repeated. Give every --param each time, since none is remembered.

    \b
    Examples:
      hfr apply release.yaml --dry-run
      hfr apply release.yaml --param build=rc2 --keep-finished
    """
    from hfr_celery.cli.submit import warn_if_stopped
    from hfr_celery.config.descriptor import parse_params
    from hfr_celery.local.access import open_context
    from hfr_celery.planning.reading import plan_document
    from hfr_celery.service.campaigns import applying
    from hfr_celery.service.commands import admission

    gc.disable()  # a large plan makes millions of objects, and looking for cycles among them doubles the time
    values = parse_params(params)
    with open_context(create=True) as context:
        batch = admission.read_request(context, plan_document(plan, context.settings), values, campaign)
        seen = applying.preview(context, batch, keep_finished=keep_finished)
    for warning in dict.fromkeys(batch.warnings):
        warn(f"warning: {warning}")
    name, is_applied = seen.after.name, seen.changes_something and not dry_run
    if not as_json:
        print_lines(map(plain, _lines(seen)))
    if is_applied:
        if not yes and _shows_changes(seen):
            confirm(map(plain, _lines(seen)) if as_json else (), yes)
        with open_context() as context:
            name = applying.apply(context, batch, seen)
            warn_if_stopped(context)
    if as_json:
        print_json(_summary(seen) | {"campaign": name or None, "applied": is_applied})
    elif _shows_changes(seen):
        say(f"The campaign {name} now matches {seen.order.source}." if is_applied else "Nothing was changed.")
    _leave_to_the_exit(batch, seen)


def _leave_to_the_exit(*objects: object) -> None:
    """A frozen cycle is never freed, which for a large plan's objects would take half a second."""
    cycle: list[object] = [objects]
    cycle.append(cycle)
    gc.freeze()


def _shows_changes(seen: "Preview") -> bool:
    before, after = seen.before, seen.after
    if not before or before.applying_since:
        return True
    return bool(seen.difference) or (before.deadline, before.params) != (after.deadline, after.params)


def _summary(seen: "Preview") -> dict[str, Any]:
    return {
        "added": len(seen.difference.added),
        **{kind: len(_edits(seen, kind)) for kind in _HEADINGS},
        "deadline": seen.after.deadline,
    }


def _lines(seen: "Preview") -> Iterator[str]:
    before, after, difference = seen.before, seen.after, seen.difference
    if not before:
        yield f"{seen.order.source} begins a new campaign."
    elif not _shows_changes(seen):
        yield f"Nothing to change: the campaign {after.name} matches {seen.order.source}."
    else:
        yield f"Applying {seen.order.source} to the {'finished ' if before.is_over else ''}campaign {after.name}."
        yield from _changed_values(before, after)
    yield from _listed("To be added", [wanted.spec for wanted in difference.added])
    for kind, heading in _HEADINGS.items():
        edits = _edits(seen, kind)
        specs = [edit.wanted.spec if edit.wanted and not edit.other_values else edit.run.spec for edit in edits]
        yield from _listed(heading, specs, map(_priorities, edits))
    if (old := before.deadline if before else None) != after.deadline:
        yield f"Deadline: {' -> '.join(wording.moment(time) if time else 'none' for time in (old, after.deadline))}"
    if difference.standing_in > len(_edits(seen, "kept")):
        yield f"Standing with the old values: {counted(difference.standing_in, 'run')}"
    if difference.unplanned:
        yield f"Finished or under way, so counted although not planned: {counted(difference.unplanned, 'run')}"


def _changed_values(before: "Campaign", after: "Campaign") -> Iterator[str]:
    params = {key: (before.params.get(key), after.params.get(key)) for key in sorted(before.params | after.params)}
    for key, change in params.items():
        if change[0] != change[1]:
            yield f"Parameter {key}: {' -> '.join('(not set)' if value is None else value for value in change)}"
    for key, new in after.constants.items():
        if (old := before.constants.get(key, new)) != new and (old, new) not in params.values():
            yield f"Throughout the plan, {key}: {old} -> {new}"


def _edits(seen: "Preview", kind: str) -> list["Edit"]:
    """A run that gets both new values and another priority is of both kinds."""
    return [e for e in seen.difference.edits if e.kind == kind or (kind == "reprioritised" and _changes_priority(e))]


def _changes_priority(edit: "Edit") -> bool:
    return edit.wanted is not None and edit.run.state == "queued" and edit.run.prio != edit.wanted.prio


def _priorities(edit: "Edit") -> str:
    return f" (priority {edit.run.prio} -> {edit.wanted.prio})" if edit.wanted and _changes_priority(edit) else ""


def _listed(heading: str, specs: Sequence["Spec"], notes: Iterable[str] = ()) -> Iterator[str]:
    """Repeats share a line."""
    from hfr_celery.core.labels import label, unnamed_inputs

    if not specs:
        return
    yield f"{heading}: {counted(len(specs), 'run')}"
    notes = iter(notes)
    alike = Counter((spec.name, label(unnamed_inputs(spec)), next(notes, "")) for spec in specs[:_LOOKED_AT])
    shown = alike.most_common(_LISTED)
    for (name, inputs, note), count in shown:
        yield f"  {count} x {name} {inputs}".rstrip() + note
    if more := len(specs) - sum(count for _, count in shown):
        yield f"  and {more:,} more"
