"""Each machine's past, and the future that the forecast sees for it."""

from collections.abc import Iterable, Iterator, Sequence

from hfr_celery.core.forecast.bookings import Booking
from hfr_celery.core.forecast.usage import Stretch, Use, clipped, overlaid
from hfr_celery.core.model.machines import Reservation, Span
from hfr_celery.core.model.runs import Run
from hfr_celery.store.connection import Store


def past(store: Store, start: float, end: float) -> dict[str, list[Stretch]]:
    """By machine, in order and without overlaps. In the gaps it was seen to be idle."""
    machines = store.lab.machines(store.lab.layout().on_machine)
    spans = [span for span in store.lab.spans(start) if span.machine in machines]
    for name, machine in machines.items():
        if machine.reservation:
            spans.append(Span(name, machine.reservation.since, end, machine.reservation.files))
        if machine.problem is not None:
            spans.append(Span(name, machine.since, end, None))
    reserved: dict[str, list[Stretch]] = {name: [] for name in machines}
    unreachable: dict[str, list[Stretch]] = {name: [] for name in machines}
    for span, stretch in zip(spans, _stretches(store, spans), strict=True):
        (unreachable if span.files is None else reserved)[span.machine].append(stretch)
    unwatched = [Stretch(Use.UNWATCHED, *gap) for gap in store.lab.unwatched(start)]
    # Nobody knows how long a reservation lasted while its machine was out of sight.
    return {
        name: list(clipped(overlaid(overlaid(reserved[name], unreachable[name]), unwatched), start, end))
        for name in machines
    }


def _stretches(store: Store, spans: Sequence[Span]) -> Iterator[Stretch]:
    own_files = store.lab.own_files()
    holders = [Reservation(span.files or (), span.since).holder for span in spans]
    ids = [github_id or own_files.hfr_id_in(name) or "" for name, github_id in holders]
    numbers = store.runs.numbers_of(ids)
    for span, (name, _), run_id in zip(spans, holders, ids, strict=True):
        if span.files is None:
            yield Stretch(Use.UNREACHABLE, span.since, span.until)
        elif own_files.hold in span.files:
            yield Stretch(Use.HELD, span.since, span.until)
        else:
            yield Stretch(
                Use.OURS if run_id in numbers else Use.OTHERS, span.since, span.until, name, numbers.get(run_id)
            )


def lanes(
    store: Store, runs: Iterable[Run], bookings: Iterable[Booking], start: float, now: float
) -> dict[str, list[Stretch]]:
    """By machine: its past since `start` with each attempt's verdict, then its holds and bookings."""
    by_number, found = {run.number: run for run in runs}, past(store, start, now)
    for stretch in (stretch for lane in found.values() for stretch in lane):
        if run := by_number.get(stretch.run or 0):
            attempt = next((attempt for attempt in reversed(run.attempts) if attempt.started_at < stretch.end), None)
            stretch.label = run.name
            if attempt and attempt.ended_at is not None:
                stretch.verdict = attempt.overall_verdict
    ahead: dict[str, list[Stretch]] = {machine: [] for machine in found}
    for booking in bookings:
        if booking.machine in ahead and booking.end > now:
            name = by_number[booking.run].name
            ahead[booking.machine].append(
                Stretch(Use.FORECAST, max(booking.start, now), booking.end, name, booking.run)
            )
    holds = store.orders.holds()
    for machine, lane in found.items():
        hold = holds.get(machine)
        until = hold.expected_end(now) if hold else None
        held = [Stretch(Use.HELD, now, until, hold.reason)] if hold and until else []
        lane += overlaid(held, ahead[machine])
    return found
