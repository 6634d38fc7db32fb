"""Each machine's past, and the future that the forecast sees for it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hfr_celery.core.forecast.making import BookedForecast
from hfr_celery.core.forecast.usage import Stretch, Use, clipped, overlaid
from hfr_celery.core.lifecycle.job_files import is_reserved_by
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.machines import Reservation, Span
from hfr_celery.core.model.runs import Run
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.archive import LabUse
from hfr_celery.store.connection import Store


def machine_use(context: ServiceContext, campaign: Campaign) -> LabUse:
    """From the campaign's start to its end. The archive has the part up to when it was last kept."""
    store = context.store
    end = campaign.finished_at or store.control.now()
    use = (
        context.archive.machine_use(campaign)
        if campaign.loaded_at or not store.campaigns.get(campaign.name)
        else LabUse(campaign.started_at)
    )
    if end <= use.until and use.lanes:
        return use
    lab, seen_from = store.lab.layout(), min(max(use.until, campaign.loaded_at or 0), end)
    gap = [Stretch(Use.UNWATCHED, use.until, seen_from)] if seen_from > use.until else []
    for machine, lane in past(store, seen_from, end, campaign=campaign.name).items():
        use.lanes[machine] = [*use.lanes.get(machine, ()), *gap, *lane]
        use.testbeds[machine] = [testbed.name for testbed in lab.on_machine.get(machine, ())]
    use.until = end
    return use


def past(
    store: Store, start: float, end: float, runs: Mapping[int, Run] | None = None, campaign: str | None = None
) -> dict[str, list[Stretch]]:
    """By machine, in order and without overlaps. In the gaps it was seen to be idle.

    `runs` are by number, for a caller that has some at hand. With a `campaign`, only its runs count as ours.
    """
    machines = store.lab.machines(store.lab.layout().on_machine)
    spans = [span for span in store.lab.spans(start) if span.machine in machines]
    for name, machine in machines.items():
        if machine.reservation:
            spans.append(Span(name, machine.reservation.since, end, machine.reservation.files))
        if lasting := machine.time_unreachable(end):
            spans.append(Span(name, *lasting, None))
    reserved: dict[str, list[Stretch]] = {name: [] for name in machines}
    unreachable: dict[str, list[Stretch]] = {name: [] for name in machines}
    for span, stretch in zip(spans, _stretches(store, spans, runs or {}, campaign), strict=True):
        (unreachable if span.files is None else reserved)[span.machine].append(stretch)
    unwatched = [Stretch(Use.UNWATCHED, *gap) for gap in store.lab.unwatched(start)]
    # Nobody knows how long a reservation lasted while its machine was out of sight.
    return {
        name: list(clipped(overlaid(overlaid(reserved[name], unreachable[name]), unwatched), start, end))
        for name in machines
    }


def _stretches(
    store: Store, spans: Sequence[Span], known: Mapping[int, Run], campaign: str | None
) -> Iterator[Stretch]:
    own_files = store.lab.own_files()
    holders = [Reservation(span.files or (), span.since).holder for span in spans]
    ids = [github_id or own_files.hfr_id_in(name) or "" for name, github_id in holders]
    numbers = store.runs.numbers_of(ids)
    runs = {run.number: run for run in store.runs.each(sorted(set(numbers.values()) - known.keys()))} | dict(known)
    for span, (name, github_id), run_id in zip(spans, holders, ids, strict=True):
        run = runs.get(numbers.get(run_id, 0))
        if span.files is None:
            yield Stretch(Use.UNREACHABLE, span.since, span.until)
        elif own_files.hold in span.files:
            yield Stretch(Use.HELD, span.since, span.until)
        elif run and campaign in (None, run.campaign) and (not github_id or is_reserved_by(run, github_id, span.files)):
            yield Stretch(Use.OURS, span.since, span.until, name, run.number)
        else:
            yield Stretch(Use.OTHERS, span.since, span.until, name)


def with_verdicts(found: dict[str, list[Stretch]], runs: Iterable[Run]) -> dict[str, list[Stretch]]:
    """Gives the runs' stretches their names and their attempts' verdicts."""
    by_number = {run.number: run for run in runs}
    for stretch in (stretch for lane in found.values() for stretch in lane):
        if run := by_number.get(stretch.run or 0):
            attempt = next((attempt for attempt in reversed(run.attempts) if attempt.started_at < stretch.end), None)
            stretch.label = run.name
            if attempt and attempt.ended_at is not None:
                stretch.verdict = attempt.overall_verdict
            stretch.is_under_way = attempt is not None and attempt.ended_at is None
    return found


def lanes(
    store: Store, runs: Sequence[Run], booked: BookedForecast, start: float, now: float
) -> dict[str, list[Stretch]]:
    """By machine: its past since `start` with each attempt's verdict, then its holds and bookings."""
    by_number = {run.number: run for run in runs}
    found = with_verdicts(past(store, start, now, by_number), runs)
    ahead: dict[str, list[Stretch]] = {machine: [] for machine in found}
    for booking in booked.bookings:
        if booking.machine in ahead and booking.end > now:
            name = by_number[booking.run].name
            ahead[booking.machine].append(
                Stretch(Use.FORECAST, max(booking.start, now), booking.end, name, booking.run)
            )
    for held in booked.held:
        if held.machine in ahead and held.end > held.start:
            ahead[held.machine].append(Stretch(Use.HELD, held.start, held.end, held.hold.reason))
    return {
        machine: lane + sorted(ahead[machine], key=lambda stretch: stretch.start) for machine, lane in found.items()
    }
